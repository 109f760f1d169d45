from rover_driver import RoverDriver

from hal_bridge.driver import DriverSettings
from hal_bridge.testing import DriverConformance


class TestRoverDriver(DriverConformance):
    def make_driver(self):
        return RoverDriver(DriverSettings({"track_m": "0.25"}))
