<mujoco model="quadruped-floor">
  <include file="../robots/quadruped.xml"/>

  <visual>
    <headlight ambient="0.5 0.52 0.55" diffuse="0.08 0.08 0.08"/>
  </visual>

  <asset>
    <texture type="skybox" builtin="gradient" width="32" height="32" rgb1="0.56 0.7 0.9" rgb2="1 1 1"/>
    <texture name="tiles" type="2d" builtin="checker" width="256" height="256" rgb1="0.42 0.49 0.57"
      rgb2="0.38 0.45 0.53"/>
    <material name="tiles" texture="tiles" texuniform="true" texrepeat="2 2" shininess="0.1" reflectance="0.04"/>
  </asset>

  <worldbody>
    <light name="sun" directional="true" pos="0 0 3" dir="0.25 0.7 -1" diffuse="0.56 0.54 0.51"/>
    <light name="rim" directional="true" pos="0 0 3" dir="-0.8 -0.6 -0.5" diffuse="0.1 0.11 0.13" castshadow="false"/>
    <geom name="floor" type="plane" size="0 0 0.5" material="tiles"/>
  </worldbody>
</mujoco>
