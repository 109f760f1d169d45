from policy_sim.testing import check_simulator


def test_conformance():
    check_simulator("gantry")
