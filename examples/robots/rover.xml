<!-- A 3 kg differential-drive robot, 0.3 m across, with a lidar on top. It rests on its two wheels and on
     a ball caster at the back; a second caster, just off the floor, catches it when it brakes. -->
<mujoco model="rover">
  <option timestep="0.02" integrator="implicitfast"/>

  <asset>
    <material name="shell" rgba="0.93 0.94 0.95 1" specular="0.6" shininess="0.7"/>
    <material name="trim" rgba="0.1 0.45 0.85 1" specular="0.6" shininess="0.7"/>
    <material name="dark" rgba="0.13 0.14 0.16 1" specular="0.3" shininess="0.4"/>
    <material name="rubber" rgba="0.07 0.07 0.08 1" specular="0.1" shininess="0.1"/>
    <material name="lamp" rgba="1 0.65 0.15 1" emission="0.7"/>
  </asset>

  <default>
    <!-- Its own parts never collide with one another. -->
    <geom contype="1" conaffinity="0"/>
    <default class="look">
      <geom contype="0" mass="0"/>
    </default>
    <default class="caster">
      <geom type="sphere" size="0.015" mass="0.02" condim="1" priority="1" material="dark"/>
    </default>
    <default class="wheel">
      <!-- The armature is the geared motor's rotor. -->
      <joint axis="0 1 0" armature="0.002"/>
      <!-- A narrow tyre touches the floor at one point, as this hidden sphere does. -->
      <geom type="sphere" size="0.05" mass="0.15" group="3"/>
      <velocity kv="0.2" ctrlrange="-30 30" forcerange="-0.4 0.4"/>
    </default>
  </default>

  <worldbody>
    <body name="base" pos="0 0 0.05">
      <freejoint/>
      <inertial pos="-0.03 0 0.01" mass="2.7" diaginertia="0.014 0.014 0.022"/>
      <geom name="chassis" type="cylinder" size="0.125 0.035" pos="0 0 0.015" material="shell"/>
      <geom class="look" type="cylinder" size="0.128 0.008" pos="0 0 -0.008" material="dark"/>
      <geom class="look" type="cylinder" size="0.11 0.004" pos="0 0 0.054" material="trim"/>
      <geom class="look" type="capsule" size="0.008" fromto="0.119 -0.03 0.028 0.119 0.03 0.028" material="lamp"/>
      <geom class="look" type="cylinder" size="0.038 0.012" pos="0 0 0.07" material="shell"/>
      <geom class="look" type="cylinder" size="0.032 0.016" pos="0 0 0.098" material="dark"/>
      <geom class="look" type="cylinder" size="0.033 0.003" pos="0 0 0.116" material="trim"/>
      <geom name="back_caster" class="caster" pos="-0.1 0 -0.035"/>
      <geom name="front_caster" class="caster" pos="0.1 0 -0.032"/>
      <site name="lidar" pos="0 0 0.1" size="0.005" group="4"/>

      <body name="left_wheel" pos="0 0.135 0">
        <joint name="left_wheel" class="wheel"/>
        <geom name="left_tyre" class="wheel"/>
        <geom class="look" type="cylinder" size="0.05 0.012" zaxis="0 1 0" material="rubber"/>
        <geom class="look" type="cylinder" size="0.032 0.013" zaxis="0 1 0" material="shell"/>
        <geom class="look" type="box" size="0.028 0.014 0.005" material="trim"/>
      </body>
      <body name="right_wheel" pos="0 -0.135 0">
        <joint name="right_wheel" class="wheel"/>
        <geom name="right_tyre" class="wheel"/>
        <geom class="look" type="cylinder" size="0.05 0.012" zaxis="0 1 0" material="rubber"/>
        <geom class="look" type="cylinder" size="0.032 0.013" zaxis="0 1 0" material="shell"/>
        <geom class="look" type="box" size="0.028 0.014 0.005" material="trim"/>
      </body>
    </body>
  </worldbody>

  <actuator>
    <velocity name="left_wheel" joint="left_wheel" class="wheel"/>
    <velocity name="right_wheel" joint="right_wheel" class="wheel"/>
  </actuator>
</mujoco>
