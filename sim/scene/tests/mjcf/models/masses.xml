<!-- The compiler's adjustments to mass and inertia. -->
<mujoco>
  <compiler boundmass="0.5" boundinertia="0.01" balanceinertia="true" settotalmass="20" inertiafromgeom="true"/>
  <worldbody>
    <body pos="0 0 1">
      <joint/>
      <body><inertial pos="0 1 0" mass="2" diaginertia="1 1 3"/></body>
      <body><inertial pos="0 1 0" mass="2" diaginertia="1 1 1"/><geom type="box" size="0.1 0.2 0.01"/></body>
      <body><geom size="0.01"/><geom size="1" mass="0" pos="1 0 0"/></body>
    </body>
  </worldbody>
</mujoco>
