/**:
  ros__parameters:
    # "enu": x east, y north, z up, and a body's x forward, y left, z up.
    # "ned": x north, y east, z down, and a body's x forward, y right, z down, as in PX4.
    frames: enu
    # "stop": positions hold, a car brakes, and speeds, efforts and thrust go to zero.
    # "silent": nothing is sent, so that the robot's own failsafe takes over.
    safe_mode: @SAFE_MODE@
    # A sensor is stale after this many seconds, or after 2.5 of its periods in training if that is longer.
    timeout: 0.08
    # The seconds that position-controlled joints take from where they are to their rest.
    ramp_time: 1.0
    # Send all commands as one Float64MultiArray on "commands", in place of their own topics.
    as_array: false
    # Take one step for each step of "rollcage bridge --lockstep".
    lockstep: false
    # The seed of a flow policy's noise.
    seed: 0
    # Where a pretrained VLA runs: "cpu" or "cuda".
    device: cpu
