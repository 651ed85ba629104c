<mujoco model="so101">
  <!--
    The SO-101 follower arm, made of primitives.

    The joints' names, places, directions and ranges, the links' masses and the servos' figures are those of
    so101_new_calib.xml in TheRobotStudio/SO-ARM100, where each joint is zero in the middle of its range. The shapes
    are our own, and each link's inertia follows from them. Gravity is compensated, so the arm does not sag as a real
    one does.
  -->
  <compiler angle="radian"/>
  <option timestep="0.002" integrator="implicitfast" cone="elliptic" impratio="10"/>

  <asset>
    <material name="print" rgba="0.95 0.95 0.93 1" specular="0.2" shininess="0.3"/>
    <material name="servo" rgba="0.12 0.12 0.13 1" specular="0.4" shininess="0.5"/>
  </asset>

  <!-- The links collide with the surroundings, and not with one another. -->
  <default>
    <default class="so101">
      <geom type="box" material="print" contype="1" conaffinity="0"/>
      <joint axis="0 1 0" damping="0.6" armature="0.028"/>
      <!-- An STS3215, in N·m/rad and N·m. -->
      <position kp="17.8" forcerange="-3.35 3.35" inheritrange="1"/>
      <default class="servo">
        <geom size="0.0226 0.018 0.0124" material="servo" contype="0" mass="0"/>
      </default>
      <default class="jaw">
        <geom priority="1" friction="1" solref="0.008 1" solimp="0.95 0.99 0.001"/>
      </default>
    </default>
  </default>

  <worldbody>
    <body name="base" childclass="so101">
      <geom name="base" size="0.04 0.035 0.031" pos="0.012 0 0.031" mass="0.147"/>
      <body name="shoulder" pos="0.03884 0 0.0624" gravcomp="1">
        <joint name="shoulder_pan" axis="0 0 -1" range="-1.91986 1.91986"/>
        <geom name="shoulder" size="0.026 0.024 0.016" pos="0.016 0 0.018" mass="0.1" contype="0"/>
        <geom class="servo" size="0.0124 0.018 0.0226" pos="0.0304 0 0.0417"/>
        <body name="upper_arm" pos="0.0304 0 0.0542" gravcomp="1">
          <joint name="shoulder_lift" range="-1.74533 1.74533"/>
          <geom name="upper_arm" size="0.011 0.024 0.058" pos="0 0 0.06" mass="0.103" contype="0"/>
          <geom class="servo" pos="0.0155 0 0.1126"/>
          <body name="lower_arm" pos="0.028 0 0.11257" gravcomp="1">
            <joint name="elbow_flex" range="-1.69 1.69"/>
            <geom name="lower_arm" size="0.052 0.022 0.011" pos="0.055 0 0.002" mass="0.104"/>
            <geom class="servo" pos="0.1224 0 0.0052"/>
            <body name="wrist" pos="0.1349 0 0.0052" gravcomp="1">
              <joint name="wrist_flex" range="-1.65806 1.65806"/>
              <geom name="wrist" size="0.03 0.022 0.011" pos="0.03 0 0" mass="0.079"/>
              <body name="gripper" pos="0.0611 0 0" gravcomp="1">
                <joint name="wrist_roll" axis="-1 0 0" range="-2.74385 2.84121"/>
                <geom name="palm" size="0.018 0.018 0.022" pos="0.018 0 0.004" mass="0.077" material="servo"/>
                <geom name="fixed_jaw" class="jaw" size="0.034 0.009 0.004" pos="0.07 0 -0.0119" mass="0.01"/>
                <!-- Between the open jaws, with room for a part 3 cm wide. -->
                <site name="tcp" pos="0.092 0 0.013" size="0.004" group="4"/>
                <!-- Beside the gripper, turned towards the jaws' tips. -->
                <camera name="wrist" pos="0.005 0.055 0.005" xyaxes="0 0 1 0.42 0.91 0" fovy="60"/>
                <body name="jaw" pos="0.0234 0 0.0202" gravcomp="1">
                  <joint name="gripper" axis="0 -1 0" range="-0.17453 1.74533"/>
                  <geom name="moving_jaw" class="jaw" size="0.032 0.009 0.004" pos="0.049 0 -0.009" mass="0.012"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <position name="shoulder_pan" joint="shoulder_pan" class="so101"/>
    <position name="shoulder_lift" joint="shoulder_lift" class="so101"/>
    <position name="elbow_flex" joint="elbow_flex" class="so101"/>
    <position name="wrist_flex" joint="wrist_flex" class="so101"/>
    <position name="wrist_roll" joint="wrist_roll" class="so101"/>
    <position name="gripper" joint="gripper" class="so101" forcerange="-0.5 0.5"/>
  </actuator>

  <keyframe>
    <key name="home" qpos="0 -0.15 0.15 1.5708 0 0.7" ctrl="0 -0.15 0.15 1.5708 0 0.7"/>
  </keyframe>
</mujoco>
