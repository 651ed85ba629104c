<mujoco>
  <asset>
    <hfield name="hills" nrow="4" ncol="5" size="0.5 0.4 0.25 0.1"
            elevation="0 0.2 0.9 0.1 0.3  0.6 0 1 0.4 0.2  0.1 0.8 0.3 0.7 0  0.5 0.2 0 0.6 0.9"/>
    <mesh name="wedge" vertex="0 0 0  1 0 0  0 1 0  0 0 1  1 1 0.2" scale="0.4 -0.3 0.5"/>
  </asset>
  <worldbody>
    <geom type="plane" size="1.5 1.2 0.1" pos="0 0 -0.3"/>
    <geom type="hfield" hfield="hills" pos="0.1 -0.1 0" euler="0 0 25"/>
    <body pos="0 0 0.5">
      <joint type="ball"/>
      <geom type="sphere" size="0.15" pos="0.5 0 0"/>
      <geom type="capsule" size="0.08 0.2" pos="-0.5 0 0" euler="30 50 0"/>
      <geom type="ellipsoid" size="0.1 0.2 0.15" pos="0 0.5 0" euler="10 20 30" group="3"/>
      <geom type="cylinder" size="0.15 0.1" pos="0 -0.5 0" euler="70 0 20"/>
      <geom type="box" size="0.1 0.15 0.05" pos="0.3 0.3 0.3" euler="40 10 70"/>
      <geom type="sphere" size="0.3" rgba="1 1 1 0"/>
      <geom type="mesh" mesh="wedge" pos="-0.2 0 0.1" rgba="1 0 0 0.3"/>
    </body>
  </worldbody>
</mujoco>
