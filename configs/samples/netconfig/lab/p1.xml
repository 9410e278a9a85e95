<!-- A model-written example with faults planted in it, not a real device. -->
<config xmlns="http://tail-f.com/ns/config/1.0">
  <devices xmlns="http://tail-f.com/ns/ncs">
    <device>
      <name>P1</name>
      <address>10.255.0.11</address>
      <port>22</port>
      <config>
        <hostname xmlns="urn:ios">P1</hostname>
        <version xmlns="urn:ios">15.9</version>
        <username xmlns="urn:ios"><name>noc</name><secret><type>0</type><secret>Example-pass-1</secret></secret></username>
        <ip xmlns="urn:ios">
          <ssh><version>2</version></ssh>
        </ip>
        <ntp xmlns="urn:ios"><server><peer-list><name>10.8.0.1</name></peer-list></server></ntp>
        <snmp-server xmlns="urn:ios"><community><name>example-ro-7</name><RO/></community></snmp-server>
        <interface xmlns="urn:ios">
          <Loopback>
            <name>0</name>
            <ip><address><primary><address>10.255.0.11</address><mask>255.255.255.255</mask></primary></address><ospf><process-id><id>1</id><area>0</area></process-id></ospf></ip>
          </Loopback>
          <GigabitEthernet>
            <name>0/0</name>
            <ip><address><primary><address>10.0.1.2</address><mask>255.255.255.252</mask></primary></address><ospf><process-id><id>1</id><area>0</area></process-id></ospf></ip>
            <mpls><ip/></mpls>
          </GigabitEthernet>
          <GigabitEthernet>
            <name>0/1</name>
            <ip><address><primary><address>10.0.2.1</address><mask>255.255.255.252</mask></primary></address><ospf><process-id><id>1</id><area>0</area></process-id></ospf></ip>
            <mpls><ip/></mpls>
          </GigabitEthernet>
        </interface>
        <mpls xmlns="urn:ios"><ldp><router-id><interface>Loopback0</interface></router-id></ldp></mpls>
        <router xmlns="urn:ios">
          <ospf><id>1</id></ospf>
          <bgp>
            <as-no>65000</as-no>
            <bgp><default><ipv4-unicast>false</ipv4-unicast></default></bgp>
            <neighbor><id>10.255.0.1</id><remote-as>65000</remote-as><update-source><Loopback>0</Loopback></update-source></neighbor>
          </bgp>
        </router>
        <line xmlns="urn:ios"><vty><first>0</first><last>4</last><login><local/></login><transport><input>ssh</input></transport></vty></line>
      </config>
    </device>
  </devices>
</config>
