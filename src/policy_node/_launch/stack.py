"""Starts the nodes, restarts those that die, and ends the launch with the cause of a refusal."""

import atexit
import json
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from launch import Action, LaunchContext
from launch.actions import EmitEvent, LogInfo
from launch.events import Shutdown
from launch.logging import get_logger
from launch_ros.actions import Node

from policy_node import _dds, _interpreter, _resources
from policy_node.errors import PolicyNodeError

_MAX_RESTARTS = 5


class Stack:
    """One robot's processes. `values` are the launch's converted arguments."""

    def __init__(self, context: LaunchContext, values: Mapping[str, Any]) -> None:
        self.values = dict(values)
        self.scratch = Path(tempfile.mkdtemp(prefix="policy_node-"))
        """A folder that lasts as long as the launch."""
        atexit.register(shutil.rmtree, self.scratch, ignore_errors=True)
        self.environment = dict(context.environment)
        """What the nodes get."""
        self.sends_cmd_vel = False
        """Whether the profile has a base, once `preflight` has read it."""
        parts = (context.launch_configurations.get("ros_namespace", ""), values["namespace"])
        namespace = parts[1] if parts[1].startswith("/") else "/".join(filter(None, parts))
        self.namespace = f"/{namespace.lstrip('/')}"

    def use_local_dds(self, *, confine: bool) -> list[Action]:
        """Add our DDS settings. With `confine`, the user's wider discovery range gives way too."""
        if confine:
            for name in ("ROS_AUTOMATIC_DISCOVERY_RANGE", "ROS_STATIC_PEERS"):
                if (value := self.environment.get(name, "")) not in ("", "LOCALHOST"):
                    del self.environment[name]
                    log = get_logger("launch.user")
                    # Jazzy's setup.bash sets SUBNET, so that is rarely the user's own choice.
                    (log.info if value == "SUBNET" else log.warning)(
                        f"{name}={value} is ignored, so that nothing reaches a robot on the "
                        "network. For one, use policy.launch.py; for Genie Sim on another "
                        "machine, sim:=geniesim with ROS_STATIC_PEERS"
                    )
        added = _dds.missing_settings(self.environment, _resources.config_folder() / "dds")
        self.environment |= added
        exports = "".join(
            f"\n  export {name}={shlex.quote(value)}" for name, value in added.items()
        )
        return [LogInfo(msg=f"To reach these nodes, a second terminal needs:{exports}")] * bool(
            added
        )

    def preflight(self, *, find_robot: bool = False) -> str:
        """Check the files. With `find_robot`, return the topic of a robot that is already there."""
        settings = {name: self.values[name] for name in ("profile", "policy", "manifest", "device")}
        settings |= {"namespace": self.namespace, "find_robot": find_robot}
        found = self.ask("policy_node._ros.preflight", json.dumps(settings))
        self.sends_cmd_vel = found["sends_cmd_vel"]
        return str(found["robot"])

    def ask(self, module: str, argument: str) -> dict[str, Any]:
        """Run a module in the project's Python. Its last line is a JSON object."""
        command = _interpreter.command(module, [argument])
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        if done.returncode or not done.stdout:
            raise PolicyNodeError(done.stderr.strip() or "interrupted")
        result: dict[str, Any] = json.loads(done.stdout.splitlines()[-1])
        if "error" in result:
            raise PolicyNodeError(result["error"])
        return result

    def guard(self, state_dir: str = "") -> list[Action]:
        """With its flight recorder."""
        guard = {name: self.values[name] for name in ("profile", "autostart", "dry_run")}
        disarmed = {"autostart": False, "restarted": True}
        nodes = [self.node("guard", guard | {"state_dir": state_dir}, restart_with=disarmed)]
        if self.values["recorder"]:
            recorder = {"profile": self.values["profile"], "folder": self.values["recorder_folder"]}
            nodes.append(self.node("flight_recorder", recorder, restart_with={}, essential=False))
        return nodes

    def policy_and_guard(self, state_dir: str = "") -> list[Action]:
        names = ("profile", "policy", "manifest", "task", "mode", "device", "precision", "compile")
        policy = {name: self.values[name] for name in names}
        nodes = self.guard(state_dir)
        if self.values["policy"] != "none":
            nodes.append(self.node("policy", policy, restart_with={}))
        return nodes

    def node(
        self,
        executable: str,
        parameters: Mapping[str, Any],
        restart_with: Mapping[str, Any] | None = None,
        restarts: int = 0,
        essential: bool = True,
    ) -> Node:
        """`restart_with` changes parameters for a restart. Without it, the launch ends with it."""
        failure = self.scratch / f"{executable}.failure"
        # JSON quotes every text, so that ROS does not read `task:=1e3` as a number.
        settings = self.scratch / f"{executable}.yaml"
        document = {"/**": {"ros__parameters": dict(parameters)}}
        settings.write_text(json.dumps(document, ensure_ascii=False))

        def on_exit(event: Any, context: LaunchContext) -> list[Action]:
            if context.is_shutdown:
                return []
            hopeless = event.returncode == _interpreter.EXIT_BAD_INPUT or restarts >= _MAX_RESTARTS
            if not essential and (hopeless or event.returncode == 0):
                why = f": {failure.read_text()}" if failure.exists() else ""
                return [LogInfo(msg=f"Going on without {executable}{why}")]
            if failure.exists():
                raise PolicyNodeError(failure.read_text())
            if event.returncode == 0:
                return [EmitEvent(event=Shutdown(reason=f"{executable} has finished"))]
            if restart_with is None or hopeless:
                raise PolicyNodeError(f"{executable} died with exit code {event.returncode}")
            again = self.node(
                executable, {**parameters, **restart_with}, restart_with, restarts + 1, essential
            )
            return [LogInfo(msg=f"{executable} died, and is started again"), again]

        return Node(
            package="policy_node",
            executable=executable,
            namespace=self.namespace,
            parameters=[settings],
            env=self.environment
            | {
                _interpreter.FAILURE_FILE: str(failure),
                "POLICY_NODE_PYTHON": _interpreter.project_python(),
                "PYTHONUNBUFFERED": "1",
                "RCUTILS_CONSOLE_OUTPUT_FORMAT": "[{severity}] {message}",
            },
            output="both",
            on_exit=on_exit,
        )
