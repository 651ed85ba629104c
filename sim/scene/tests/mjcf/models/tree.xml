<!-- Frames, orientations, defaults, joints and inertias, with several sections of each kind. -->
<mujoco model="a &lt;tree&gt; &amp; &quot;more&quot;">
  <compiler eulerseq="zYx" inertiagrouprange="0 3"/>
  <option timestep="0.004" gravity="0 1 -3" wind="1 0 0" density="1.2" integrator="RK4">
    <flag filterparent="disable" warmstart="disable"/>
  </option>
  <option cone="elliptic" impratio="3" solver="CG" iterations="7" viscosity="0.01" magnetic="1 2 3">
    <flag eulerdamp="disable"/>
  </option>
  <size nkey="3"/>
  <default>
    <geom size="0.1 0.2 0.3" friction="0.7 0.02" solimp="0.8"/>
    <default class="limb">
      <joint armature="0.01" damping="0.2" solreflimit="0.05"/>
      <geom type="capsule" euler="10 20 30" condim="4"/>
      <default class="thin">
        <geom size="0.01" density="300" margin="0.01" gap="0.002"/>
        <site type="box" size="0.02"/>
      </default>
    </default>
  </default>
  <include file="parts/more.xml"/>
  <worldbody>
    <geom type="plane" size="0 0 1" priority="2" solmix="3"/>
    <body name="base" pos="0 0 1" axisangle="1 2 3 40" childclass="limb" gravcomp="0.5">
      <freejoint/>
      <geom/>
      <geom type="box" quat="1 2 3 4" pos="0.3 0 0.1" mass="2"/>
      <geom type="ellipsoid" xyaxes="1 1 0 0 1 1" pos="0 -0.2 0"/>
      <geom type="cylinder" zaxis="0 0 -1" group="4"/>
      <frame pos="0.1 0.2 0.3" euler="30 0 50" childclass="thin">
        <site name="mark" fromto="0 0 0 0.1 0.2 0"/>
        <frame zaxis="1 1 0">
          <body name="upper" pos="0 0.1 0">
            <frame pos="0 0 0.1" euler="0 45 0">
              <joint name="shoulder" axis="1 1 0" range="-30 60" ref="10" springref="20" stiffness="3" margin="0.1"/>
            </frame>
            <joint type="slide" range="-0.1 0.2" ref="0.05" frictionloss="0.3" solreffriction="0.03 0.9"/>
            <geom fromto="0 0 0 0.3 0.1 -0.2"/>
            <body name="lower" pos="0.3 0.1 -0.2">
              <joint type="ball" range="0 45" pos="0 0 0.01" springdamper="0.1 0.7"/>
              <inertial pos="0.01 0.02 0.03" mass="0.4" fullinertia="0.02 0.03 0.025 0.001 -0.004 0.002"/>
              <body name="tool" pos="0 0.1 0" euler="5 6 7"><site/></body>
            </body>
          </body>
        </frame>
      </frame>
      <body name="carrier">
        <joint springdamper="0.2 1" actuatorfrcrange="-5 6" actuatorgravcomp="true"/>
        <body><inertial pos="0.1 0 0" euler="10 20 30" mass="1" diaginertia="0.1 0.2 0.25"/></body>
      </body>
    </body>
    <body name="target" mocap="true" pos="1 2 3" quat="0 1 1 0"><geom type="box" fromto="0 0 0 0 0 1"/></body>
  </worldbody>
  <keyframe>
    <key name="partial" time="2" qpos="1 2 3 2 0 0 2 0.5" qvel="1 2" mpos="4 5 6"/>
    <key mquat="0 0 3 0"/>
  </keyframe>
</mujoco>
