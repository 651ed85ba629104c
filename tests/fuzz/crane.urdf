<robot name="crane">
  <material name="red"><color rgba="1 0 0 1"/></material>
  <link name="base">
    <inertial><origin xyz="0 0 0.1" rpy="0 0 0.3"/><mass value="4"/><inertia ixx="0.1" iyy="0.12" izz="0.15" ixy="0.01" ixz="0" iyz="0"/></inertial>
    <visual><geometry><box size="0.4 0.3 0.2"/></geometry><material name="red"/></visual>
    <collision><origin xyz="0 0 0.1"/><geometry><box size="0.4 0.3 0.2"/></geometry></collision>
  </link>
  <link name="mast">
    <inertial><mass value="1"/><inertia ixx="0.02" iyy="0.02" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><geometry><cylinder radius="0.05" length="0.5"/></geometry></collision>
  </link>
  <link name="boom">
    <inertial><mass value="0.5"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><geometry><mesh filename="parts/wedge.obj" scale="1 2 1"/></geometry></collision>
  </link>
  <link name="hook">
    <inertial><mass value="0.1"/><inertia ixx="0.001" iyy="0.001" izz="0.001" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><geometry><sphere radius="0.03"/></geometry></collision>
  </link>
  <link name="tip"/>
  <joint name="slew" type="continuous">
    <parent link="base"/><child link="mast"/><origin xyz="0 0 0.5"/><axis xyz="0 0 1"/><dynamics damping="0.1" friction="0.05"/>
    <limit effort="5" velocity="3"/>
  </joint>
  <joint name="luff" type="revolute">
    <parent link="mast"/><child link="boom"/><origin xyz="0 0 0.3" rpy="0 0.2 0"/><axis xyz="0 1 0"/>
    <limit lower="-1" upper="1" effort="10" velocity="2"/>
  </joint>
  <joint name="hoist" type="prismatic">
    <parent link="boom"/><child link="hook"/><origin xyz="0.5 0 0"/><axis xyz="0 0 -1"/>
    <limit lower="0" upper="0.4" effort="20" velocity="1"/><mimic joint="luff" multiplier="0.2" offset="0.2"/>
  </joint>
  <joint name="end" type="fixed"><parent link="hook"/><child link="tip"/><origin xyz="0 0 -0.05"/></joint>
</robot>
