<!-- Every kind of joint, passive force, actuator and equality, in a fluid, with no contacts. -->
<mujoco>
  <option density="30" viscosity="0.2" wind="0.5 -1 0.2" magnetic="0.1 -0.4 0.3"/>
  <default>
    <geom type="box" size="0.05 0.08 0.12" pos="0.03 0.02 -0.1" euler="10 20 30" contype="0" conaffinity="0"/>
    <site pos="0.02 -0.03 0.05" euler="40 -10 70"/>
  </default>
  <worldbody>
    <site name="ground"/>
    <body name="target" mocap="true" pos="1 1 1" euler="5 10 15"><site name="target"/></body>
    <body name="held" pos="1 1 0.9"><freejoint/><geom/><site name="held"/></body>
    <body name="top" pos="-1 0 1">
      <joint name="top" type="free" damping="0.01" stiffness="0.7" armature="0.001" frictionloss="0.003"/>
      <geom/>
      <body pos="0.1 0 0"><geom size="0.02 0.2 0.03"/></body>
    </body>
    <body name="base" pos="0 0 1" euler="0 15 0" gravcomp="0.7">
      <freejoint name="base"/>
      <geom name="base"/>
      <site name="base"/>
      <body name="ball" pos="0.2 0 0" gravcomp="1.2">
        <joint name="ball" type="ball" pos="0.02 0 0.05" range="0 40" stiffness="2" damping="0.1" frictionloss="0.05"
               armature="0.01" margin="0.02"/>
        <geom/>
        <site name="ball"/>
        <body name="double" pos="0 0.1 -0.2" euler="30 0 0" gravcomp="1">
          <joint name="slide" type="slide" axis="1 2 3" range="-0.05 0.05" ref="0.01" stiffness="30" springref="0.02"
                 damping="1" solimplimit="0.5 0.99 0.01 0.3 3" solreflimit="-4000 -90"/>
          <joint name="hinge" axis="0 1 1" pos="0.05 0 0" range="-30 45" ref="10" damping="0.05" armature="0.02"
                 actuatorfrcrange="-1.5 1" actuatorgravcomp="true" solimplimit="0.8 0.9 0.05 0.5 1"/>
          <geom/>
          <site name="double"/>
        </body>
      </body>
      <body name="first" pos="-0.2 0 0">
        <joint name="first" axis="0 1 0" damping="0.02" frictionloss="0.1" solreffriction="0.05 1"/>
        <geom/>
        <body name="second" pos="0 0 -0.2">
          <joint name="second" axis="1 0 0" damping="0.02" range="-1 1" margin="0.03"/>
          <geom/>
          <site name="second"/>
        </body>
      </body>
      <body name="third" pos="0 0.2 0">
        <joint name="third" axis="0 0 -1" ref="5" armature="0.01"/>
        <geom/>
        <body name="fourth" pos="0 0.2 0"><joint name="fourth" axis="1 0 0" armature="0.01"/><geom/></body>
      </body>
      <body name="fifth" pos="0 -0.2 0"><joint name="fifth" axis="1 1 0" armature="0.01"/><geom/></body>
    </body>
    <body name="rail" pos="0 -1 1"><joint name="rail" type="slide" axis="1 0 0" range="-0.02 0.02"/><geom pos="0 0 0"/></body>
  </worldbody>
  <tendon>
    <fixed name="across" range="-0.3 0.3" stiffness="3" springlength="-0.1 0.05" damping="0.2" frictionloss="0.04">
      <joint joint="first" coef="0.7"/><joint joint="second" coef="0.3"/><joint joint="hinge" coef="-0.4"/>
    </fixed>
    <fixed name="along"><joint joint="third" coef="1.5"/><joint joint="fourth" coef="-0.5"/></fixed>
  </tendon>
  <equality>
    <joint joint1="fifth" joint2="third" polycoef="0.01 -0.8 0.3 0.1 -0.05"/>
    <weld body1="held" body2="target" anchor="0.1 0 0.05" torquescale="0.3" solref="0.05 0.7"/>
    <tendon tendon1="along" tendon2="across" polycoef="0 0.5 0.2 0 0" solimp="0.5 0.8 0.1"/>
    <connect body1="fourth" body2="double" anchor="0 0.1 -0.1" solref="0.1 1" solimp="0.3 0.6 0.05"/>
    <weld site1="base" site2="held" solref="0.5 1" solimp="0.05 0.1 0.5"/>
    <joint joint1="first" active="false"/>
  </equality>
  <actuator>
    <motor joint="base" gear="1 -2 3 0.1 0.2 -0.3"/>
    <motor site="double" gear="1 0 2 0 0.1 0.2" ctrlrange="-0.5 1"/>
    <position name="servo" joint="ball" gear="0.3 1 0.2" kp="2" kv="0.1" ctrlrange="-5 5"/>
    <position joint="hinge" kp="3" kv="0.2" timeconst="0.03"/>
    <velocity joint="first" kv="0.5" gear="2" forcerange="-0.3 0.4"/>
    <intvelocity joint="slide" kp="50" actrange="-0.02 0.02"/>
    <damper joint="third" kv="0.3" ctrlrange="0 1"/>
    <general tendon="across" dyntype="filter" dynprm="0.02" actearly="true" gaintype="affine" gainprm="1 0.3 -0.05"
             biastype="affine" biasprm="0.1 -1 -0.1"/>
    <general site="second" gear="0 1 0 0 0 0" biastype="affine" biasprm="0 0 -0.5"/>
    <motor joint="rail" gear="20"/>
  </actuator>
  <sensor>
    <accelerometer site="double"/><accelerometer site="ground"/><velocimeter site="ball"/><gyro site="second" cutoff="1"/>
    <force site="ball"/><torque site="ball"/><force site="held"/><torque site="held"/><torque site="base"/>
    <magnetometer site="double"/><clock/>
    <jointpos joint="hinge"/><jointvel joint="slide"/><jointactuatorfrc joint="hinge"/>
    <ballquat joint="ball"/><ballangvel joint="ball"/><tendonpos tendon="across"/><tendonvel tendon="along"/>
    <actuatorpos actuator="servo"/><actuatorvel actuator="servo"/><actuatorfrc actuator="servo"/>
    <framepos objtype="body" objname="double"/>
    <framepos objtype="geom" objname="base" reftype="site" refname="second"/>
    <framequat objtype="site" objname="double"/>
    <framequat objtype="xbody" objname="ball" reftype="site" refname="target"/>
    <framexaxis objtype="site" objname="ball"/>
    <framezaxis objtype="xbody" objname="fifth" reftype="xbody" refname="held"/>
    <framelinvel objtype="body" objname="second"/>
    <framelinvel objtype="site" objname="double" reftype="site" refname="held"/>
    <frameangvel objtype="site" objname="double" reftype="xbody" refname="first"/>
    <framelinacc objtype="site" objname="second"/><frameangacc objtype="xbody" objname="double"/>
    <subtreecom body="ball"/><subtreelinvel body="base"/><subtreeangmom body="base"/><subtreeangmom body="world"/>
  </sensor>
</mujoco>
