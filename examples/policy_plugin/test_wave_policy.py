from policy_node.testing import check_policy


def test_conformance():
    check_policy("wave", profile="so101")
