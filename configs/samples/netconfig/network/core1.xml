<!-- A model-written example, not a real device. -->
<config>
  <hostname>core1</hostname>
  <timezone>KST</timezone>
  <ssh enabled="true"/>
  <user name="noc"/>
  <user name="backup"/>
  <name-server priority="2" address="198.51.100.53"/>
  <name-server priority="1" address="198.51.100.54"/>
  <vrf name="shops" rd="64500:10"/>
  <vrf name="office" rd="64500:20"/>
  <interface name="Loopback0" address="203.0.113.1/32" status="up"/>
  <interface name="Gi0/0" address="192.0.2.1/30" status="up"/>
  <interface name="Gi0/1" address="192.0.2.5/30" status="up"/>
  <bgp as="64500">
    <neighbor address="192.0.2.2" remote-as="64501"/>
    <neighbor address="192.0.2.6" remote-as="64502"/>
  </bgp>
</config>
