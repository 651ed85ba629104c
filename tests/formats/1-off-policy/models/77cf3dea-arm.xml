<mujoco model="arm">
  <!--
    A seven-joint arm of the Franka Panda's class with a parallel gripper, made of primitives.

    The kinematics, joint ranges, torque limits and link masses are the Panda's, as given in MuJoCo
    Menagerie's franka_emika_panda. The fingers' 20 N and 0.2 m/s are those of MoveIt's panda_description.
    The shapes are our own, and each link's inertia follows from them.
  -->
  <compiler angle="radian"/>
  <!-- Round friction cones that are much harder than the normal direction keep a pinched part from creeping. -->
  <option timestep="0.002" integrator="implicitfast" cone="elliptic" impratio="100"/>

  <asset>
    <material name="ivory" rgba="0.93 0.93 0.91 1" specular="0.6" shininess="0.8"/>
    <material name="slate" rgba="0.22 0.25 0.3 1" specular="0.6" shininess="0.6"/>
    <material name="teal" rgba="0.1 0.6 0.65 1" specular="0.3" shininess="0.2"/>
  </asset>

  <!--
    Everything collides with the surroundings (bit 1). The wrist and the gripper also strike the base and the
    upper arm (bit 2). Other pairs of links are not checked.
  -->
  <default>
    <default class="arm">
      <geom type="capsule" material="ivory" contype="1" conaffinity="0"/>
      <joint range="-2.8973 2.8973" armature="0.1" damping="1" actuatorgravcomp="true"
        actuatorfrcrange="-87 87"/>
      <!-- In N·m/rad and N·m·s/rad. -->
      <position kp="2000" kv="150" inheritrange="1"/>
      <default class="upper">
        <geom conaffinity="2"/>
      </default>
      <default class="housing">
        <geom type="cylinder" material="slate" contype="0" mass="0"/>
      </default>
      <default class="wrist">
        <geom contype="3"/>
        <joint actuatorfrcrange="-12 12"/>
        <position kp="500" kv="25"/>
      </default>
      <default class="finger">
        <!-- Damping holds a finger to 0.2 m/s under 20 N. The armature stands for the drive screw. -->
        <joint type="slide" axis="0 1 0" range="0 0.04" armature="0.2" damping="100" actuatorgravcomp="false"
          actuatorfrcrange="-70 70" solreflimit="0.004 1"/>
        <geom type="box" size="0.009 0.005 0.018" pos="0 0.009 0.018" mass="0.01" material="slate"/>
        <default class="pad">
          <geom size="0.009 0.005 0.012" pos="0 0.005 0.042" mass="0.005" material="teal" contype="3"
            priority="1" friction="0.7" solref="0.004 1" solimp="0.95 0.99 0.001"/>
        </default>
      </default>
    </default>
  </default>

  <worldbody>
    <body name="base" childclass="arm">
      <geom name="base" class="upper" type="box" size="0.1 0.08 0.065" pos="-0.02 0 0.065" mass="0.63"
        material="slate"/>
      <body name="link1" pos="0 0 0.333" gravcomp="1">
        <joint name="joint1"/>
        <geom name="link1" class="upper" size="0.062" fromto="0 0 -0.16 0 0 0" mass="4.971"/>
        <body name="link2" quat="1 -1 0 0" gravcomp="1">
          <joint name="joint2" range="-1.7628 1.7628"/>
          <geom class="housing" size="0.064 0.075"/>
          <geom name="link2" class="upper" size="0.058" fromto="0 0 0 0 -0.15 0" mass="0.647"/>
          <body name="link3" pos="0 -0.316 0" quat="1 1 0 0" gravcomp="1">
            <joint name="joint3"/>
            <geom name="link3" size="0.055" fromto="0 0 -0.14 0.0825 0 0" mass="3.229"/>
            <body name="link4" pos="0.0825 0 0" quat="1 1 0 0" gravcomp="1">
              <joint name="joint4" range="-3.0718 -0.0698"/>
              <geom class="housing" size="0.057 0.068"/>
              <geom name="link4" size="0.052" fromto="0 0 0 -0.0825 0.13 0" mass="3.588"/>
              <body name="link5" pos="-0.0825 0.384 0" quat="1 -1 0 0" gravcomp="1">
                <joint name="joint5" class="wrist"/>
                <geom name="link5" class="wrist" size="0.046" fromto="0 0 -0.24 0 0 0" mass="1.226"/>
                <body name="link6" quat="1 1 0 0" gravcomp="1">
                  <joint name="joint6" class="wrist" range="-0.0175 3.7525"/>
                  <geom class="housing" size="0.048 0.056"/>
                  <geom name="link6" class="wrist" size="0.044" fromto="0 0 0 0.088 0 0" mass="1.667"/>
                  <body name="link7" pos="0.088 0 0" quat="1 1 0 0" gravcomp="1">
                    <joint name="joint7" class="wrist"/>
                    <geom name="link7" class="wrist" size="0.04" fromto="0 0 0.02 0 0 0.085" mass="0.736"/>
                    <geom class="housing" size="0.043 0.012" pos="0 0 0.095"/>
                    <body name="hand" pos="0 0 0.107" euler="0 0 -0.785398163397448" gravcomp="1">
                      <geom name="hand" class="wrist" type="box" size="0.025 0.09 0.03" pos="0 0 0.03" mass="0.73"/>
                      <!-- Between the pads. z points out of the gripper, and the fingers move along y. -->
                      <site name="tcp" pos="0 0 0.1034" size="0.005" group="4"/>
                      <!-- On the front of the hand, tilted towards the pads, which are low in its picture. -->
                      <camera name="wrist" pos="0.055 0 0.045" xyaxes="0 1 0 0.966 0 0.259" fovy="75"/>
                      <body name="left_finger" pos="0 0 0.0584" gravcomp="1" childclass="finger">
                        <joint name="left_finger"/>
                        <geom name="left_finger"/>
                        <geom name="left_pad" class="pad"/>
                      </body>
                      <body name="right_finger" pos="0 0 0.0584" quat="0 0 0 1" gravcomp="1" childclass="finger">
                        <joint name="right_finger"/>
                        <geom name="right_finger"/>
                        <geom name="right_pad" class="pad"/>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <tendon>
    <fixed name="opening">
      <joint joint="left_finger" coef="1"/>
      <joint joint="right_finger" coef="1"/>
    </fixed>
  </tendon>

  <equality>
    <joint name="fingers" joint1="right_finger" joint2="left_finger" solref="0.004 1" solimp="0.95 0.99 0.001"/>
  </equality>

  <actuator>
    <position name="joint1" joint="joint1" class="arm"/>
    <position name="joint2" joint="joint2" class="arm"/>
    <position name="joint3" joint="joint3" class="arm"/>
    <position name="joint4" joint="joint4" class="arm"/>
    <position name="joint5" joint="joint5" class="wrist"/>
    <position name="joint6" joint="joint6" class="wrist"/>
    <position name="joint7" joint="joint7" class="wrist"/>
    <!-- The control is the gap between the pads, in m. At 0, each pad presses 20 N on a part 1 cm wide or more. -->
    <position name="gripper" tendon="opening" kp="2000" ctrlrange="0 0.08" forcerange="-20 20"/>
  </actuator>

  <keyframe>
    <key name="home" qpos="0 -0.2 0 -2.2 0 2 0.785398  0.04 0.04" ctrl="0 -0.2 0 -2.2 0 2 0.785398  0.08"/>
  </keyframe>
</mujoco>
