<!-- A floor of 8 m by 8 m between four walls. The walls are only seen: a task ends its episodes at them. -->
<mujoco model="arena">
  <asset>
    <texture name="tiles" type="2d" builtin="checker" width="64" height="64" rgb1="0.72 0.74 0.76"
      rgb2="0.66 0.68 0.71"/>
    <material name="tiles" texture="tiles" texuniform="true" texrepeat="1 1"/>
    <material name="wall" rgba="0.33 0.37 0.44 1"/>
  </asset>

  <default>
    <default class="wall">
      <geom type="box" contype="0" conaffinity="0" material="wall"/>
    </default>
  </default>

  <worldbody>
    <light directional="true" pos="0 0 5" dir="0.35 0.5 -1"/>
    <geom name="floor" type="plane" size="4.1 4.1 0.5" material="tiles"/>
    <geom name="east" class="wall" pos="4.05 0 0.2" size="0.05 4.1 0.2"/>
    <geom name="west" class="wall" pos="-4.05 0 0.2" size="0.05 4.1 0.2"/>
    <geom name="north" class="wall" pos="0 4.05 0.2" size="4 0.05 0.2"/>
    <geom name="south" class="wall" pos="0 -4.05 0.2" size="4 0.05 0.2"/>
  </worldbody>
</mujoco>
