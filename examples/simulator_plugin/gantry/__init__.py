"""The factory. Listing simulators imports this file, so heavy imports stay inside `create`."""


def create(context):
    from gantry.simulator import Gantry

    return Gantry(**{key: float(value) for key, value in context.options.items()})


SIMULATORS = {"gantry": create}
"""For `--extension gantry`, which needs no installation."""
