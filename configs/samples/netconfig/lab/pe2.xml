<!-- A model-written example with faults planted in it, not a real device. -->
<config xmlns="http://tail-f.com/ns/config/1.0">
  <devices xmlns="http://tail-f.com/ns/ncs">
    <device>
      <name>PE2</name>
      <address>10.255.0.2</address>
      <port>22</port>
      <config>
        <hostname xmlns="urn:ios">PE2</hostname>
        <version xmlns="urn:ios">15.9</version>
        <username xmlns="urn:ios"><name>noc</name><secret><type>0</type><secret>Example-pass-1</secret></secret></username>
        <aaa xmlns="urn:ios">
          <new-model/>
          <authentication><login><name>default</name><group>tacacs+</group><local/></login></authentication>
        </aaa>
        <vrf xmlns="urn:ios">
          <definition>
            <name>RED</name>
            <rd>65000:12</rd>
            <route-target>
              <export><asn-ip>65000:1</asn-ip></export>
              <import><asn-ip>65000:1</asn-ip></import><import><asn-ip>65000:9</asn-ip></import>
            </route-target>
          </definition>
          <definition><name>BLUE</name></definition>
        </vrf>
        <ip xmlns="urn:ios">
          <ssh><version>2</version></ssh>
          <route><ip-route-forwarding-list><prefix>203.0.113.0</prefix><mask>255.255.255.0</mask><forwarding-address>198.51.100.2</forwarding-address></ip-route-forwarding-list></route>
        </ip>
        <ntp xmlns="urn:ios"><server><peer-list><name>10.8.0.1</name></peer-list></server></ntp>
        <logging xmlns="urn:ios"><buffered><severity-level>warnings</severity-level></buffered><host><ipv4><host>10.8.0.2</host></ipv4></host></logging>
        <interface xmlns="urn:ios">
          <Loopback>
            <name>0</name>
            <ip><address><primary><address>10.255.0.2</address><mask>255.255.255.255</mask></primary></address><ospf><process-id><id>1</id><area>0</area></process-id></ospf></ip>
          </Loopback>
          <GigabitEthernet>
            <name>0/0</name>
            <ip><address><primary><address>10.0.2.2</address><mask>255.255.255.252</mask></primary></address><ospf><process-id><id>1</id><area>0</area></process-id><cost>10</cost></ospf></ip>
            <mpls><ip/></mpls>
          </GigabitEthernet>
          <GigabitEthernet>
            <name>0/1</name>
            <ip><address><primary><address>10.0.4.2</address><mask>255.255.255.252</mask></primary></address><ospf><process-id><id>1</id><area>0</area></process-id></ospf></ip>
            <mpls><ip/></mpls>
          </GigabitEthernet>
          <GigabitEthernet>
            <name>0/2</name>
            <ip><address><primary><address>198.51.100.1</address><mask>255.255.255.252</mask></primary></address><ospf><process-id><id>1</id><area>0</area></process-id></ospf></ip>
          </GigabitEthernet>
          <GigabitEthernet>
            <name>0/3.20</name>
            <ip><address><primary><address>172.16.2.1</address><mask>255.255.255.252</mask></primary></address></ip>
            <encapsulation><dot1Q><vlan-id>20</vlan-id></dot1Q></encapsulation><vrf><forwarding>RED</forwarding></vrf>
          </GigabitEthernet>
          <GigabitEthernet>
            <name>0/4</name>
            <xconnect><address>10.255.0.1</address><vcid>101</vcid></xconnect>
          </GigabitEthernet>
          <GigabitEthernet>
            <name>0/5</name>
            <xconnect><address>10.255.0.11</address><vcid>200</vcid></xconnect>
          </GigabitEthernet>
        </interface>
        <router xmlns="urn:ios">
          <ospf><id>1</id><passive-interface><interface><name>GigabitEthernet0/2</name></interface></passive-interface></ospf>
          <bgp>
            <as-no>65000</as-no>
            <bgp><default><ipv4-unicast>false</ipv4-unicast></default></bgp>
            <neighbor><id>10.255.0.1</id><remote-as>65000</remote-as><update-source><Loopback>0</Loopback></update-source></neighbor>
            <neighbor><id>10.255.0.11</id><remote-as>65000</remote-as><update-source><Loopback>0</Loopback></update-source></neighbor>
          </bgp>
        </router>
        <line xmlns="urn:ios"><vty><first>0</first><last>4</last><login><local/></login><transport><input>ssh</input></transport></vty></line>
      </config>
    </device>
  </devices>
</config>
