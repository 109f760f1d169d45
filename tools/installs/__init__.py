"""The parts of `tools/check_installs.py`."""
