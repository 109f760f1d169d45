import subprocess
import sys
from pathlib import Path


def test_each_stated_limit_holds_under_a_cap_on_memory_and_cpu_time():
    command = [sys.executable, Path(__file__).with_name("limits.py")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "| refused |" in done.stdout
