version: 1
backend: native
cameras:
- key: head
  width: 176
  height: 112
  region: [0.175, 0.44, 0.725, 1.0]
state:
- {name: idx21_arm_l_joint1}
- {name: idx22_arm_l_joint2}
- {name: idx23_arm_l_joint3}
- {name: idx24_arm_l_joint4}
- {name: idx25_arm_l_joint5}
- {name: idx26_arm_l_joint6}
- {name: idx27_arm_l_joint7}
- {name: idx31_gripper_l_inner_joint1}
actions:
- {name: idx21_arm_l_joint1, kind: relative}
- {name: idx22_arm_l_joint2, kind: relative}
- {name: idx23_arm_l_joint3, kind: relative}
- {name: idx24_arm_l_joint4, kind: relative}
- {name: idx25_arm_l_joint5, kind: relative}
- {name: idx26_arm_l_joint6, kind: relative}
- {name: idx27_arm_l_joint7, kind: relative}
- {name: idx31_gripper_l_inner_joint1, kind: absolute}
rate_hz: 20.0
history: 1
replan_steps: 3
options:
  steps: 20
  channels: 16
  keypoints: 16
  hidden: [256, 256, 256]
