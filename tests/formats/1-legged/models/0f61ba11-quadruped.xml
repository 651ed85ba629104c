<mujoco model="quadruped">
  <!--
    A 12.7 kg quadruped of the Unitree Go1's class, made of primitives. x is forward and y is left.

    The hip positions, link lengths, link masses, joint ranges, torque limits, armature and foot radius are
    the Go1's, as given in MuJoCo Menagerie's unitree_go1, which takes them from Unitree's description.
    The shapes are our own, and each link's inertia follows from them.
  -->
  <compiler angle="radian"/>
  <option timestep="0.002" integrator="implicitfast"/>

  <asset>
    <material name="shell" rgba="0.88 0.89 0.91 1" specular="0.6" shininess="0.8"/>
    <material name="graphite" rgba="0.2 0.22 0.26 1" specular="0.6" shininess="0.6"/>
    <material name="amber" rgba="0.95 0.55 0.15 1" specular="0.4" shininess="0.4"/>
  </asset>

  <!--
    Everything collides with the surroundings (bit 1). Calves and feet also strike other legs and the trunk
    (bit 2). Other pairs of links are not checked.
  -->
  <default>
    <default class="quadruped">
      <geom type="capsule" material="shell" friction="0.6" contype="1" conaffinity="2"/>
      <joint axis="0 1 0" armature="0.01" damping="0.1"/>
      <!-- In N·m/rad, N·m·s/rad and N·m. -->
      <position kp="60" kv="1.5" forcerange="-23.7 23.7" inheritrange="1"/>
      <default class="trim">
        <geom contype="0" conaffinity="0" mass="0"/>
      </default>
      <default class="hip">
        <joint axis="1 0 0" range="-0.863 0.863"/>
        <geom size="0.042" mass="0.68" material="graphite" conaffinity="0"/>
      </default>
      <default class="motor">
        <geom type="cylinder" size="0.044" mass="0.75" contype="0" conaffinity="0"/>
      </default>
      <default class="thigh">
        <joint range="-0.686 4.501"/>
        <geom size="0.018" fromto="0 0 0 0 0 -0.205" mass="0.259"/>
      </default>
      <default class="knee">
        <joint range="-2.818 -0.888"/>
        <geom size="0.011" fromto="0 0 0 0 0 -0.19" mass="0.136" material="graphite" contype="3"/>
        <position forcerange="-35.55 35.55"/>
      </default>
      <default class="foot">
        <geom type="sphere" size="0.023" pos="0 0 -0.213" mass="0.06" material="amber" contype="3"
          friction="0.8" priority="1"/>
        <site size="0.025" pos="0 0 -0.213" group="4"/>
      </default>
    </default>
  </default>

  <worldbody>
    <body name="trunk" pos="0 0 0.45" childclass="quadruped">
      <freejoint name="trunk"/>
      <site name="imu" size="0.01" group="4"/>
      <camera name="chase" mode="trackcom" pos="-0.6 -1 0.45" xyaxes="5 -3 0 1.2 2 6"/>
      <camera name="head" pos="0.285 0 0.02" xyaxes="0 -1 0 0.259 0 0.966" fovy="70"/>
      <geom name="trunk" type="box" size="0.14 0.085 0.055" mass="3.804"/>
      <geom name="spine" size="0.045" fromto="-0.2 0 0.01 0.235 0 0.01" mass="1.4" conaffinity="0"/>
      <geom class="trim" type="box" size="0.11 0.05 0.003" pos="0 0 0.057" material="amber"/>
      <geom class="trim" size="0.014" fromto="0.264 -0.018 0.02 0.264 0.018 0.02" material="graphite"/>
      <body name="front_left_hip" pos="0.1881 0.04675 0">
        <joint name="front_left_hip" class="hip"/>
        <geom name="front_left_hip" class="hip" fromto="0 0 0 0 0.02 0"/>
        <body name="front_left_thigh" pos="0 0.08 0">
          <joint name="front_left_thigh" class="thigh"/>
          <geom class="motor" fromto="0 -0.035 0 0 0.01 0"/>
          <geom name="front_left_thigh" class="thigh"/>
          <body name="front_left_calf" pos="0 0 -0.213">
            <joint name="front_left_knee" class="knee"/>
            <geom name="front_left_calf" class="knee"/>
            <geom name="front_left_foot" class="foot"/>
            <site name="front_left_foot" class="foot"/>
          </body>
        </body>
      </body>
      <body name="front_right_hip" pos="0.1881 -0.04675 0">
        <joint name="front_right_hip" class="hip"/>
        <geom name="front_right_hip" class="hip" fromto="0 0 0 0 -0.02 0"/>
        <body name="front_right_thigh" pos="0 -0.08 0">
          <joint name="front_right_thigh" class="thigh"/>
          <geom class="motor" fromto="0 0.035 0 0 -0.01 0"/>
          <geom name="front_right_thigh" class="thigh"/>
          <body name="front_right_calf" pos="0 0 -0.213">
            <joint name="front_right_knee" class="knee"/>
            <geom name="front_right_calf" class="knee"/>
            <geom name="front_right_foot" class="foot"/>
            <site name="front_right_foot" class="foot"/>
          </body>
        </body>
      </body>
      <body name="rear_left_hip" pos="-0.1881 0.04675 0">
        <joint name="rear_left_hip" class="hip"/>
        <geom name="rear_left_hip" class="hip" fromto="0 0 0 0 0.02 0"/>
        <body name="rear_left_thigh" pos="0 0.08 0">
          <joint name="rear_left_thigh" class="thigh"/>
          <geom class="motor" fromto="0 -0.035 0 0 0.01 0"/>
          <geom name="rear_left_thigh" class="thigh"/>
          <body name="rear_left_calf" pos="0 0 -0.213">
            <joint name="rear_left_knee" class="knee"/>
            <geom name="rear_left_calf" class="knee"/>
            <geom name="rear_left_foot" class="foot"/>
            <site name="rear_left_foot" class="foot"/>
          </body>
        </body>
      </body>
      <body name="rear_right_hip" pos="-0.1881 -0.04675 0">
        <joint name="rear_right_hip" class="hip"/>
        <geom name="rear_right_hip" class="hip" fromto="0 0 0 0 -0.02 0"/>
        <body name="rear_right_thigh" pos="0 -0.08 0">
          <joint name="rear_right_thigh" class="thigh"/>
          <geom class="motor" fromto="0 0.035 0 0 -0.01 0"/>
          <geom name="rear_right_thigh" class="thigh"/>
          <body name="rear_right_calf" pos="0 0 -0.213">
            <joint name="rear_right_knee" class="knee"/>
            <geom name="rear_right_calf" class="knee"/>
            <geom name="rear_right_foot" class="foot"/>
            <site name="rear_right_foot" class="foot"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <position name="front_left_hip" joint="front_left_hip" class="hip"/>
    <position name="front_left_thigh" joint="front_left_thigh" class="thigh"/>
    <position name="front_left_knee" joint="front_left_knee" class="knee"/>
    <position name="front_right_hip" joint="front_right_hip" class="hip"/>
    <position name="front_right_thigh" joint="front_right_thigh" class="thigh"/>
    <position name="front_right_knee" joint="front_right_knee" class="knee"/>
    <position name="rear_left_hip" joint="rear_left_hip" class="hip"/>
    <position name="rear_left_thigh" joint="rear_left_thigh" class="thigh"/>
    <position name="rear_left_knee" joint="rear_left_knee" class="knee"/>
    <position name="rear_right_hip" joint="rear_right_hip" class="hip"/>
    <position name="rear_right_thigh" joint="rear_right_thigh" class="thigh"/>
    <position name="rear_right_knee" joint="rear_right_knee" class="knee"/>
  </actuator>

  <sensor>
    <gyro name="gyro" site="imu"/>
    <accelerometer name="accelerometer" site="imu"/>
  </sensor>

  <keyframe>
    <key name="home" qpos="0 0 0.288  1 0 0 0  0 0.9 -1.8  0 0.9 -1.8  0 0.9 -1.8  0 0.9 -1.8"
      ctrl="0 0.9 -1.8  0 0.9 -1.8  0 0.9 -1.8  0 0.9 -1.8"/>
  </keyframe>
</mujoco>
