<!-- Sixteen primitives on a table, each swinging on a joint of its own. -->
<mujoco model="table">
  <option timestep="0.005" integrator="implicitfast"/>
  <default>
    <joint axis="0 0 1" range="-170 170" armature="0.001"/>
    <geom contype="0" conaffinity="0"/>
    <default class="piece">
      <geom pos="0.04 0 0" euler="25 15 0"/>
    </default>
  </default>
  <asset>
    <texture type="skybox" builtin="gradient" rgb1="0.4 0.6 0.8" rgb2="0.9 0.9 0.9" width="64" height="384"/>
    <texture name="checks" type="2d" builtin="checker" rgb1="0.3 0.35 0.4" rgb2="0.4 0.45 0.5" width="128" height="128"/>
    <material name="floor" texture="checks" texuniform="true" texrepeat="3 3"/>
  </asset>
  <worldbody>
    <light pos="0 0 2" dir="0.3 0.2 -1" directional="true"/>
    <geom name="floor" type="plane" size="0 0 0.1" material="floor"/>
    <geom name="table" type="box" size="0.5 0.5 0.2" pos="0 0 0.2" rgba="0.6 0.45 0.3 1"/>
    <body childclass="piece" pos="-0.3 -0.3 0.47"><joint name="j0"/><geom type="box" size="0.045 0.035 0.04" rgba="0.85 0.25 0.2 1"/></body>
    <body childclass="piece" pos="-0.1 -0.3 0.47"><joint name="j1"/><geom type="sphere" size="0.045" rgba="0.2 0.6 0.3 1"/></body>
    <body childclass="piece" pos="0.1 -0.3 0.47"><joint name="j2"/><geom type="cylinder" size="0.04 0.05" rgba="0.2 0.4 0.85 1"/></body>
    <body childclass="piece" pos="0.3 -0.3 0.47"><joint name="j3"/><geom type="capsule" size="0.03 0.04" rgba="0.9 0.75 0.2 1"/></body>
    <body childclass="piece" pos="-0.3 -0.1 0.47"><joint name="j4"/><geom type="ellipsoid" size="0.055 0.035 0.045" rgba="0.6 0.3 0.7 1"/></body>
    <body childclass="piece" pos="-0.1 -0.1 0.47"><joint name="j5"/><geom type="box" size="0.045 0.035 0.04" rgba="0.2 0.7 0.75 1"/></body>
    <body childclass="piece" pos="0.1 -0.1 0.47"><joint name="j6"/><geom type="sphere" size="0.045" rgba="0.9 0.9 0.9 1"/></body>
    <body childclass="piece" pos="0.3 -0.1 0.47"><joint name="j7"/><geom type="cylinder" size="0.04 0.05" rgba="0.85 0.25 0.2 1"/></body>
    <body childclass="piece" pos="-0.3 0.1 0.47"><joint name="j8"/><geom type="capsule" size="0.03 0.04" rgba="0.2 0.6 0.3 1"/></body>
    <body childclass="piece" pos="-0.1 0.1 0.47"><joint name="j9"/><geom type="ellipsoid" size="0.055 0.035 0.045" rgba="0.2 0.4 0.85 1"/></body>
    <body childclass="piece" pos="0.1 0.1 0.47"><joint name="j10"/><geom type="box" size="0.045 0.035 0.04" rgba="0.9 0.75 0.2 1"/></body>
    <body childclass="piece" pos="0.3 0.1 0.47"><joint name="j11"/><geom type="sphere" size="0.045" rgba="0.6 0.3 0.7 1"/></body>
    <body childclass="piece" pos="-0.3 0.3 0.47"><joint name="j12"/><geom type="cylinder" size="0.04 0.05" rgba="0.2 0.7 0.75 1"/></body>
    <body childclass="piece" pos="-0.1 0.3 0.47"><joint name="j13"/><geom type="capsule" size="0.03 0.04" rgba="0.9 0.9 0.9 1"/></body>
    <body childclass="piece" pos="0.1 0.3 0.47"><joint name="j14"/><geom type="ellipsoid" size="0.055 0.035 0.045" rgba="0.85 0.25 0.2 1"/></body>
    <body childclass="piece" pos="0.3 0.3 0.47"><joint name="j15"/><geom type="box" size="0.045 0.035 0.04" rgba="0.2 0.6 0.3 1"/></body>
  </worldbody>
</mujoco>
