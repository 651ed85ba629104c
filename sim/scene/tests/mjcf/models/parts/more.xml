<mujocoinclude>
  <default>
    <default class="shell"><geom shellinertia="true" density="5"/></default>
  </default>
  <worldbody>
    <body childclass="shell" pos="1 0 0"><geom type="sphere"/></body>
    <body childclass="shell" pos="2 0 0"><geom type="capsule"/></body>
    <body childclass="shell" pos="3 0 0"><geom type="cylinder"/></body>
    <body childclass="shell" pos="4 0 0"><geom type="box"/></body>
  </worldbody>
</mujocoinclude>
