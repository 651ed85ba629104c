<mujoco model="quadruped-floor">
  <include file="../robots/quadruped.xml"/>

  <asset>
    <texture name="tiles" type="2d" builtin="checker" width="64" height="64" rgb1="0.42 0.48 0.54"
      rgb2="0.36 0.42 0.48"/>
    <material name="tiles" texture="tiles" texuniform="true" texrepeat="2 2"/>
  </asset>

  <worldbody>
    <light directional="true" pos="0 0 3" dir="-0.3 0.4 -1"/>
    <geom name="floor" type="plane" size="0 0 0.5" material="tiles"/>
  </worldbody>
</mujoco>
