<!-- Spheres and capsules with every kind of contact parameter, rolling together in a funnel. -->
<mujoco>
  <option impratio="3"/>
  <worldbody>
    <geom name="floor" type="plane" size="1 1 1" margin="0.002" friction="0.4 0.002 0.001"/>
    <geom type="plane" size="1 1 1" pos="0.15 0 0" zaxis="-1 0 1" condim="1" solref="0.03 0.8"/>
    <geom type="plane" size="1 1 1" pos="-0.15 0 0" zaxis="1 0.3 1" solref="-3000 -100"/>
    <geom type="plane" size="1 1 1" pos="0 0.15 0" zaxis="0 -1 1" priority="2" condim="4" friction="0.2 0.01 0.01"/>
    <geom type="plane" size="1 1 1" pos="0 -0.15 0" zaxis="0 1 1" solimp="0.5 0.9 0.01 0.4 3"/>
    <body name="one" pos="0 0 0.06">
      <freejoint/>
      <geom name="one" size="0.06" condim="6" friction="0.7 0.01 0.005" margin="0.003" gap="0.001"/>
      <site name="whole" size="0.07"/>
      <site name="corner" type="box" size="0.04 0.04 0.03" pos="0.02 0 -0.04"/>
    </body>
    <body name="two" pos="0.03 0.11 0.1"><freejoint/><geom name="two" size="0.05" condim="1"/></body>
    <body name="three" pos="0 -0.05 0.2" euler="0 80 10">
      <freejoint/>
      <geom name="three" type="capsule" size="0.04 0.08" condim="4" friction="1.2 0.02 0.001"/>
      <site name="end" type="capsule" size="0.03 0.03" pos="0 0 0.08"/>
      <body name="flap" pos="0 0.09 0">
        <joint name="flap" axis="0 0 1" pos="0 -0.05 0" damping="0.01"/>
        <geom type="capsule" size="0.03 0.06"/>
        <site name="flap" type="cylinder" size="0.035 0.05"/>
        <body pos="0 0.07 0">
          <joint type="ball" pos="0 -0.04 0" damping="0.01"/>
          <geom type="capsule" size="0.025 0.09"/>
          <site name="tip" type="ellipsoid" size="0.03 0.04 0.1"/>
        </body>
      </body>
    </body>
    <body pos="-0.1 0.1 0.3"><joint type="slide" axis="0 0 1"/><joint type="slide" axis="1 0 0"/><geom size="0.04"/></body>
    <body mocap="true" pos="0.1 -0.1 0.1"><geom size="0.03"/><body pos="0 0 0.04"><joint axis="1 0 0"/><geom size="0.02" pos="0 0.01 0"/></body></body>
  </worldbody>
  <contact>
    <pair geom1="floor" geom2="three" condim="6" friction="0.9 0.3 0.01 0.002 0.004" solreffriction="0.05 1" margin="0.004"/>
    <exclude body1="two" body2="flap"/>
  </contact>
  <actuator><motor joint="flap" gear="0.5"/><motor site="whole" gear="3 0 0 0.05 0.1 0.2"/></actuator>
  <sensor>
    <touch site="whole"/><touch site="corner"/><touch site="end"/><touch site="flap"/><touch site="tip"/>
    <force site="flap"/><torque site="flap"/><accelerometer site="tip"/>
  </sensor>
</mujoco>
