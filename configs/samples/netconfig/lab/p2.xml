<!-- A model-written example with faults planted in it, not a real device. -->
<config xmlns="http://tail-f.com/ns/config/1.0">
  <devices xmlns="http://tail-f.com/ns/ncs">
    <device>
      <name>P2</name>
      <address>10.255.0.12</address>
      <port>22</port>
      <config>
        <hostname xmlns="urn:ios">P2</hostname>
        <version xmlns="urn:ios">15.9</version>
        <username xmlns="urn:ios"><name>noc</name><secret><type>0</type><secret>Example-pass-1</secret></secret></username>
        <ip xmlns="urn:ios">
          <ssh><version>2</version></ssh>
          <route><ip-route-interface-list><prefix>198.51.100.2</prefix><mask>255.255.255.255</mask><interface>Null0</interface></ip-route-interface-list></route>
        </ip>
        <ntp xmlns="urn:ios"><server><peer-list><name>10.8.0.1</name></peer-list></server></ntp>
        <interface xmlns="urn:ios">
          <Loopback>
            <name>0</name>
            <ip><address><primary><address>10.255.0.12</address><mask>255.255.255.255</mask></primary></address></ip>
          </Loopback>
          <GigabitEthernet>
            <name>0/0</name>
            <ip><address><primary><address>10.0.3.2</address><mask>255.255.255.252</mask></primary></address></ip>
          </GigabitEthernet>
          <GigabitEthernet>
            <name>0/1</name>
            <ip><address><primary><address>10.0.4.1</address><mask>255.255.255.252</mask></primary></address></ip>
          </GigabitEthernet>
          <GigabitEthernet>
            <name>0/2</name>
          </GigabitEthernet>
        </interface>
        <router xmlns="urn:ios">
          <ospf>
            <id>7</id>
            <network><ip>10.0.0.0</ip><mask>0.255.255.255</mask><area>0.0.0.0</area></network>
            <mpls><ldp><autoconfig/></ldp></mpls>
          </ospf>
        </router>
        <line xmlns="urn:ios"><vty><first>0</first><last>4</last><login><local/></login><transport><input>ssh</input></transport></vty></line>
      </config>
    </device>
  </devices>
</config>
