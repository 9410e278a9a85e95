<!-- A model-written example, not a real device. -->
<config>
  <hostname>edge1</hostname>
  <timezone>UTC</timezone>
  <ssh enabled="true"/>
  <user name="noc"/>
  <name-server priority="1" address="198.51.100.53"/>
  <interface name="Gi0/0" address="192.0.2.2/30" status="up"/>
  <interface name="Gi0/1" status="down"/>
  <bgp as="64501">
    <neighbor address="192.0.2.1" remote-as="64500"/>
  </bgp>
</config>
