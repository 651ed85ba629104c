<!-- A dented wedge under each kind of inertia, primitives fitted to it, and height fields. -->
<mujoco>
  <compiler meshdir="parts"/>
  <asset>
    <mesh file="wedge.obj"/>
    <mesh name="exact" file="wedge.obj" inertia="exact" scale="1 -2 1.5"/>
    <mesh name="convex" file="wedge.obj" inertia="convex" refpos="0.1 0.2 0.3" refquat="1 2 3 4" scale="2 1 1"/>
    <mesh name="shell" file="wedge.obj" inertia="shell"/>
    <mesh name="cloud" vertex="0 0 0  0.3 0 0  0 0.2 0  0 0 0.1  0.2 0.2 0.15  0.05 0.05 0.02"/>
    <mesh name="faces" vertex="0 0 0  0.3 0 0  0 0.2 0  0 0 0.1" face="0 2 1  0 1 3  0 3 2  1 2 3"/>
    <hfield name="slope" nrow="3" ncol="2" size="1 2 0.3 0.1" elevation="1 2  3 5  8 13"/>
    <hfield name="flat" nrow="2" ncol="2" size="1 2 0.3 0.1"/>
  </asset>
  <worldbody>
    <geom type="hfield" hfield="slope"/>
    <body><geom type="hfield" hfield="flat"/></body>
    <body><freejoint/><geom type="mesh" mesh="wedge" pos="1 2 3" euler="10 20 30"/></body>
    <body><freejoint/><geom type="mesh" mesh="exact"/></body>
    <body><freejoint/><geom type="mesh" mesh="convex" mass="3"/></body>
    <body><freejoint/><geom type="mesh" mesh="shell" density="2"/></body>
    <body><freejoint/><geom type="mesh" mesh="cloud"/><geom type="mesh" mesh="faces" contype="0" conaffinity="0"/></body>
    <body><geom type="sphere" mesh="wedge"/></body>
    <body><geom type="capsule" mesh="wedge" fitscale="1.5"/></body>
    <body><geom type="cylinder" mesh="wedge" euler="0 90 0"/></body>
    <body><geom type="ellipsoid" mesh="wedge"/></body>
    <body><geom type="box" mesh="wedge"/></body>
    <body><geom type="ellipsoid" size="0.1 0.2 0.3" shellinertia="true"/></body>
  </worldbody>
</mujoco>
