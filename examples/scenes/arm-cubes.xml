<mujoco model="arm-cubes">
  <include file="../robots/arm.xml"/>

  <visual>
    <headlight ambient="0.5 0.52 0.55" diffuse="0.08 0.08 0.08"/>
  </visual>

  <asset>
    <texture type="skybox" builtin="gradient" width="32" height="32" rgb1="0.56 0.7 0.9" rgb2="1 1 1"/>
    <texture name="mat" type="2d" builtin="flat" width="128" height="128" rgb1="0.76 0.68 0.56" mark="edge"
      markrgb="0.68 0.6 0.48"/>
    <material name="mat" texture="mat" texuniform="true" texrepeat="20 20" shininess="0.1" reflectance="0.05"/>
  </asset>

  <default>
    <!-- Stiff enough that a cube sinks only about 0.01 mm into the table. -->
    <default class="firm">
      <geom solref="0.01 1" solimp="0.95 0.99 0.001" friction="0.7"/>
      <default class="cube">
        <geom type="box" size="0.02 0.02 0.02" mass="0.05"/>
      </default>
    </default>
  </default>

  <worldbody>
    <light name="sun" directional="true" pos="0 0 3" dir="0.25 0.7 -1" diffuse="0.56 0.54 0.51"/>
    <light name="rim" directional="true" pos="0 0 3" dir="-0.8 -0.6 -0.5" diffuse="0.1 0.11 0.13" castshadow="false"/>
    <camera name="front" pos="1.4 -0.7 0.8" xyaxes="7 11 0 -4.4 2.8 13"/>
    <geom name="table" class="firm" type="plane" size="1 1 0.1" material="mat"/>
    <body name="red_cube" pos="0.5 0 0.02">
      <freejoint name="red_cube"/>
      <geom name="red_cube" class="cube" rgba="0.85 0.25 0.2 1"/>
    </body>
    <body name="green_cube" pos="0.45 0.18 0.02" euler="0 0 0.4">
      <freejoint name="green_cube"/>
      <geom name="green_cube" class="cube" rgba="0.25 0.65 0.35 1"/>
    </body>
    <body name="blue_cube" pos="0.55 -0.16 0.02" euler="0 0 -0.3">
      <freejoint name="blue_cube"/>
      <geom name="blue_cube" class="cube" rgba="0.2 0.4 0.85 1"/>
    </body>
  </worldbody>
</mujoco>
