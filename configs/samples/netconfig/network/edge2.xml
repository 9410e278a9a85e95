<!-- A model-written example, not a real device. -->
<config>
  <hostname>edge2</hostname>
  <ssh enabled="false"/>
  <user name="field"/>
  <interface name="Gi0/0" address="192.0.2.6/30" status="up"/>
  <interface name="Gi0/1" address="198.51.100.1/24" status="up"/>
  <bgp as="64502">
    <neighbor address="192.0.2.5" remote-as="64500"/>
  </bgp>
</config>
