<launch>
  <arg name="parameters" default="$(find-pkg-share rcname)/config/parameters.yaml"/>
  <arg name="use_sim_time" default="false"/>
  <node pkg="rcname" exec="node" name="policy" output="screen">
    <param from="$(var parameters)"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
  </node>
</launch>
