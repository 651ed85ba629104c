<!-- Primitives fitted to a mesh's bounding box. -->
<mujoco>
  <compiler fitaabb="true" assetdir="parts" strippath="true"/>
  <asset><mesh file="elsewhere/wedge.obj" scale="3 1 1"/></asset>
  <worldbody>
    <body><geom type="sphere" mesh="wedge"/></body>
    <body><geom type="capsule" mesh="wedge"/></body>
    <body><geom type="cylinder" mesh="wedge" fitscale="0.5"/></body>
    <body><geom type="ellipsoid" mesh="wedge"/></body>
    <body><geom type="box" mesh="wedge" pos="1 0 0" euler="0 0 45"/></body>
  </worldbody>
</mujoco>
