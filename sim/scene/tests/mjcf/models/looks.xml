<mujoco>
  <visual><headlight ambient="0.3 0.3 0.3" diffuse="0.6 0.6 0.6"/></visual>
  <default><default class="red"><geom rgba="1 0 0 1" group="2"/><light cutoff="30"/></default></default>
  <asset>
    <texture type="skybox" builtin="gradient" rgb1="0.3 0.5 0.7" rgb2="0 0 0" width="8"/>
    <texture name="grid" type="2d" builtin="checker" mark="edge" width="8" height="8"/>
    <material name="grid" texture="grid" texrepeat="5 5" texuniform="true" reflectance="0.2"/>
    <material name="blue" rgba="0.1 0.2 0.9 0.5" emission="0.5"/>
    <mesh name="mirrored" file="parts/wedge.obj" scale="-1 2 0.5" refpos="0.1 0.2 0" refquat="1 2 3 4" material="blue"/>
    <mesh name="seen" file="parts/wedge.obj" scale="1 -2 1" refquat="1 0 1 0"/>
  </asset>
  <worldbody>
    <geom type="plane" size="2 3 1" material="grid"/>
    <light name="sun" type="directional" dir="1 0 -2" castshadow="false"/>
    <light name="off" active="false"/>
    <light name="aimed" class="red" pos="0 1 3" mode="targetbody" target="arm" exponent="2" attenuation="1 0.1 0.2"/>
    <camera name="wide" pos="0 -3 1" xyaxes="1 0 0 0 1 3" fovy="60"/>
    <camera name="all" pos="0 -2 2" mode="trackcom"/>
    <camera name="aimed" pos="2 -3 1" mode="targetbody" target="arm"/>
    <body name="arm" pos="0.5 0 1" euler="10 20 30">
      <joint/>
      <geom size="0.1" material="blue" rgba="0.5 0.5 0.5 1"/>
      <geom size="0.1" material="blue" class="red" pos="0 0 1"/>
      <geom size="0.1" rgba="1 1 1 0" pos="0 1 0"/>
      <geom type="mesh" mesh="mirrored" pos="1 0 0" euler="0 40 0"/>
      <geom type="mesh" mesh="seen" contype="0" conaffinity="0" mass="0" group="4" euler="50 0 0"/>
      <geom type="box" mesh="mirrored" pos="0 2 0"/>
      <frame pos="0 0 0.2" euler="0 90 0">
        <light type="point" pos="0.1 0 0"/>
        <camera name="pixels" resolution="640 480" sensorsize="4 3" focalpixel="400 380" principalpixel="-30.5 39.5"/>
        <camera name="lengths" mode="track" sensorsize="0.004 0.002" focal="0.003 0.003" principal="0.0001 0.0002"/>
      </frame>
    </body>
  </worldbody>
</mujoco>
