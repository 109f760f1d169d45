"""Stand-ins for ros2_control's controllers: the same topics and actions, on an ideal robot."""

from control_msgs.action import GripperCommand, ParallelGripperCommand
from rclpy.action import ActionServer
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory


def forward_controller(graph, robot, topic, joints):
    messages = graph.collect(Float64MultiArray, topic)

    def obey(message):
        robot.positions = robot.positions | dict(zip(joints, message.data, strict=True))

    graph.node.create_subscription(Float64MultiArray, topic, obey, 10)
    return messages


def trajectory_controller(graph, robot, topic):
    goals = graph.collect(JointTrajectory, topic)

    def obey(goal):
        first = zip(goal.joint_names, goal.points[0].positions, strict=True)
        robot.positions = robot.positions | dict(first)

    graph.node.create_subscription(JointTrajectory, topic, obey, 10)
    return goals


def gripper_controller(graph, name, parallel):
    kind, commands = ParallelGripperCommand if parallel else GripperCommand, []

    def execute(goal):
        commands.append(goal.request.command)
        goal.succeed()
        return kind.Result()

    ActionServer(graph.node, kind, name, execute)
    return commands
