# VaVAM on the f-theta frames of AlpaSim's video model, rectified to the camera it was trained on.
version: 1
defaults: [vavam]
rectification:
  camera_front_wide_120fov:
    focal_length: [1545, 1545]
    principal_point: [960, 560]
    resolution_hw: [1080, 1920]
    radial: [-0.356123, 0.172545, -0.05231]
    tangential: [-0.00213, 0.000464]
