<!-- Pairs, tendons, equalities, actuators and sensors. -->
<mujoco>
  <default>
    <pair condim="4" friction="0.5 0.6"/>
    <equality solref="0.01"/>
    <tendon damping="0.1" solimplimit="0.7 0.8"/>
    <position kp="20" forcerange="-9 9"/>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="1 1 1"/>
    <site name="post" pos="1 0 0" euler="0 0 30"/>
    <body name="a" pos="0 0 1" euler="10 20 30">
      <joint name="a" range="-40 80" springref="15" armature="0.02"/>
      <geom name="a" type="capsule" size="0.05 0.2" pos="0.1 0 0" friction="2" margin="0.1"/>
      <geom size="0.05" pos="0 0.1 0"/>
      <body name="b" pos="0.3 0 0" euler="0 40 0">
        <joint name="b" type="slide" axis="1 0 1" range="0 0.4" ref="0.1"/>
        <geom name="b" size="0.07"/>
        <site name="b" pos="0 0.1 0" euler="20 0 0"/>
        <body name="c" pos="0 0.2 0">
          <joint name="c" type="ball"/>
          <geom name="c" type="box" size="0.1 0.05 0.02" pos="0.1 0 0"/>
          <site name="c" pos="0.1 0 0.1"/>
        </body>
      </body>
    </body>
    <body name="d" pos="1 1 1" euler="50 0 0"><freejoint name="d"/><geom name="d" size="0.1"/></body>
  </worldbody>
  <contact>
    <pair geom1="d" geom2="a" solreffriction="0.1 1" margin="0.02" gap="0.01"/>
    <pair geom1="a" geom2="floor"/>
    <exclude body1="d" body2="b"/>
    <exclude body1="c" body2="a"/>
  </contact>
  <tendon>
    <fixed name="sum" range="-1 2" stiffness="4" frictionloss="0.2"><joint joint="a" coef="2"/><joint joint="b" coef="-1"/></fixed>
    <fixed name="band" springlength="0.1 0.3"><joint joint="b" coef="1"/></fixed>
    <fixed springlength="0.2"><joint joint="a" coef="1"/></fixed>
  </tendon>
  <equality>
    <connect body1="c" body2="d" anchor="0.1 0.2 0.3"/>
    <connect body1="b" anchor="0 0 0.1" active="false"/>
    <connect site1="c" site2="post"/>
    <weld body1="d" body2="b" anchor="0.1 0 0" torquescale="0.3"/>
    <weld name="placed" body1="d" relpose="1 2 3 1 1 0 0" anchor="0 0 0.2"/>
    <weld site1="b" site2="post" solimp="0.5 0.6 0.01"/>
    <joint joint1="a" joint2="b" polycoef="0.1 2 3"/>
    <joint joint1="b"/>
    <tendon tendon1="sum" tendon2="band" polycoef="0 -1 0 0 0.5"/>
  </equality>
  <actuator>
    <motor name="motor" joint="a" gear="30" ctrlrange="-1 1" armature="0.0001" damping="0.001"/>
    <motor joint="d" gear="1 2 3 4 5 6"/>
    <motor jointinparent="b"/>
    <position joint="a" dampratio="0.8" inheritrange="0.9" ctrllimited="true" gear="2"/>
    <position joint="b" kv="3" timeconst="0.05"/>
    <position tendon="sum" dampratio="1" inheritrange="1" damping="0.5"/>
    <position joint="c" gear="0 1 1" dampratio="1"/>
    <position site="c" gear="1 0 0 0 0.5 0" dampratio="1"/>
    <velocity joint="a" kv="2"/>
    <intvelocity joint="b" kp="7" inheritrange="1"/>
    <intvelocity joint="a" actrange="-1 1" kv="0.1"/>
    <damper joint="a" kv="3" ctrlrange="0 2"/>
    <general site="b" dyntype="filter" dynprm="0.2" actearly="true" gaintype="affine" gainprm="1 2 3" biasprm="4 5 6"/>
  </actuator>
  <sensor>
    <touch site="c" cutoff="10"/><accelerometer site="c"/><velocimeter site="b"/><gyro site="b" noise="0.1"/>
    <force site="c"/><torque site="c"/><magnetometer site="post"/>
    <jointpos joint="a"/><jointvel joint="b"/><jointactuatorfrc joint="a"/><ballquat joint="c"/><ballangvel joint="c"/>
    <tendonpos tendon="band"/><tendonvel tendon="sum"/>
    <actuatorpos actuator="motor"/><actuatorvel actuator="motor"/><actuatorfrc actuator="motor"/>
    <framepos objtype="body" objname="c" reftype="xbody" refname="a"/>
    <framequat objtype="geom" objname="c" reftype="site" refname="post"/>
    <framexaxis objtype="site" objname="b"/><frameyaxis objtype="xbody" objname="b"/><framezaxis objtype="body" objname="d"/>
    <framelinvel objtype="site" objname="c" reftype="geom" refname="d"/><frameangvel objtype="site" objname="c"/>
    <framelinacc objtype="site" objname="c"/><frameangacc objtype="xbody" objname="c"/>
    <subtreecom body="world"/><subtreelinvel body="b"/><subtreeangmom body="a"/>
    <contact geom1="floor" subtree2="b" data="force" reduce="netforce"/>
    <contact body1="a" data="force" reduce="netforce"/>
    <contact geom2="d" data="force" reduce="netforce"/>
    <clock name="time"/>
  </sensor>
  <keyframe><key name="busy" ctrl="1 2 3 4" act="0.1 0.2 0.3"/></keyframe>
</mujoco>
