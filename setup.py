from pathlib import Path

from setuptools import find_packages, setup

ROOT = Path(__file__).resolve().parent
SHARE = "share/policy_node"


def files(folder, pattern="*"):
    return sorted(str(path) for path in Path(folder).glob(pattern) if path.is_file())


setup(
    name="policy_node",
    version="0.1.0",
    description="Runs learned policies on ROS 2 robots and simulators, behind a guard.",
    license="Apache-2.0",
    python_requires=">=3.12",
    package_dir={"": "src"},
    packages=find_packages("src"),
    package_data={"": ["py.typed", "*.csv", "*.xml", "*.yaml", "driver/*", "static/*"]},
    install_requires=(ROOT / "requirements.txt").read_text().splitlines(),
    extras_require={
        "driving": ["omegaconf", "scipy"],
        "gymnasium": ["gymnasium"],
        "hub": ["huggingface_hub"],
        "lerobot": ["lerobot[training]>=0.6.1,<0.7"],
        "onnx": ["onnxruntime"],
        "poses": ["mink"],
        "ray": ["ray"],
        # colcon chooses its test runner by this.
        "test": ["pytest"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/policy_node"]),
        (SHARE, ["package.xml"]),
        (f"{SHARE}/launch", files("launch", "*.launch.py")),
        # Plain scripts, unlike entry points, are not tied to the interpreter that ran the build.
        ("lib/policy_node", files("scripts")),
        *[(f"{SHARE}/{path}", files(path)) for path in Path("config").glob("**") if files(path)],
    ],
    entry_points={
        "console_scripts": ["policyctl = policy_node._interpreter:policyctl"],
        "alpasim.configs": ["policy_node = policy_node._driving.configs"],
        "alpasim.models": [
            "policy_node = policy_node._driving.offered:PolicyModel",
            "road_follow = policy_node._driving.offered:RoadFollowModel",
        ],
        "ros2cli.command": ["policy = policy_node._cli.ros2:PolicyCommand"],
        "policy_node.policies": [
            "native = policy_node._policies.native:NativePolicy",
            "road_network = policy_node._policies.road:RoadPolicy",
            "lerobot = policy_node._policies.lerobot:LeRobotPolicy",
            "torch_export = policy_node._policies.exported:TorchExportPolicy",
            "onnx = policy_node._policies.exported:OnnxPolicy",
            "openpi = policy_node._policies.openpi:OpenPiPolicy",
            "corobot = policy_node._policies.corobot:CorobotPolicy",
            "preset = policy_node._driving.policy:PresetPolicy",
            "manual = hal_bridge._alpasim.manual:ManualPolicy",
        ],
        "policy_node.verbs": [
            "check = policy_node._cli.check",
            "convert = policy_train._convert.cli",
            "geniesim = geniesim_bridge._host.cli",
            "list = policy_node._cli.listing",
            "record = policy_train._record.cli",
            "replay = policy_node._cli.replay",
            "rollout = policy_sim._rollout.cli",
            "serve = policy_node._cli.serve",
            "train = policy_train._pipeline.cli",
        ],
        "policy_node.adapters": [
            "native = policy_train._native:NativeAdapter",
            "act = policy_train._lerobot:LeRobotAdapter",
            "diffusion = policy_train._lerobot:DiffusionAdapter",
            "smolvla = policy_train._lerobot:SmolVlaAdapter",
        ],
        "policy_node.hal_drivers": [
            "ros = hal_bridge._ros.driver:RosDriver",
            "sim = hal_bridge._sim_driver:SimDriver",
        ],
        "policy_node.simulators": [
            "g2_pick_place = geniesim_bridge._stand_in:create",
            "road = policy_sim._road:create",
            "gymnasium = policy_sim._foreign:gymnasium",
            "openwam = policy_sim._foreign:openwam",
            "ros = policy_sim._live:create",
        ],
    },
)
