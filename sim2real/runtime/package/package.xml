<?xml version="1.0"?>
<package format="3">
  <name>rcname</name>
  <version>0.1.0</version>
  <description>A policy that Rollcage exported, and the node that runs it.</description>
  <maintainer email="unset@example.com">Unset</maintainer>
  <license>Unset</license>

  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
@NEEDS@
  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
