<mujoco>
  <worldbody>
    <body name="body" pos="0 0 0.3">
      <freejoint/>
      <geom size="0.08"/>
      <body name="leg">
        <joint name="hip" axis="0 1 0" range="-40 40" damping="0.1"/>
        <geom name="foot" type="capsule" size="0.02" fromto="0 0 0 0 0 -0.25"/>
      </body>
    </body>
  </worldbody>
  <actuator><position name="hip" joint="hip" kp="5" timeconst="0.02"/></actuator>
</mujoco>
