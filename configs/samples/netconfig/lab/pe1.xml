<!-- A model-written example with faults planted in it, not a real device. -->
<config xmlns="http://tail-f.com/ns/config/1.0">
  <devices xmlns="http://tail-f.com/ns/ncs">
    <device>
      <name>PE1</name>
      <address>10.255.0.1</address>
      <port>22</port>
      <config>
        <username xmlns="http://tail-f.com/ned/cisco-ios-xr"><name>noc</name><secret><encryption>0</encryption><password>Example-pass-3</password></secret></username>
        <ssh xmlns="http://tail-f.com/ned/cisco-ios-xr"><server><v2/></server></ssh>
        <vrf xmlns="http://tail-f.com/ned/cisco-ios-xr">
          <vrf-list>
            <name>RED</name>
            <address-family>
              <ipv4>
                <unicast>
                  <import><route-target><address-list><name>65000:1</name></address-list></route-target></import>
                  <export><route-target><address-list><name>65000:1</name></address-list></route-target></export>
                </unicast>
              </ipv4>
            </address-family>
          </vrf-list>
        </vrf>
        <interface xmlns="http://tail-f.com/ned/cisco-ios-xr">
          <Loopback>
            <id>0</id>
            <ipv4><address><ip>10.255.0.1</ip><mask>255.255.255.255</mask></address></ipv4>
          </Loopback>
          <GigabitEthernet>
            <id>0/0/0/0</id>
            <ipv4><address><ip>10.0.1.1</ip><mask>255.255.255.252</mask></address></ipv4>
          </GigabitEthernet>
          <GigabitEthernet>
            <id>0/0/0/1</id>
            <ipv4><address><ip>10.0.3.1</ip><mask>255.255.255.252</mask></address></ipv4>
          </GigabitEthernet>
          <GigabitEthernet>
            <id>0/0/0/2</id>
            <ipv4><address><ip>192.0.2.1</ip><mask>255.255.255.252</mask></address></ipv4>
          </GigabitEthernet>
          <GigabitEthernet-subinterface>
            <GigabitEthernet>
              <id>0/0/0/3.10</id>
              <encapsulation><dot1q><vlan-id>10</vlan-id></dot1q></encapsulation><vrf>RED</vrf>
              <ipv4><address><ip>172.16.1.1</ip><mask>255.255.255.252</mask></address></ipv4>
            </GigabitEthernet>
            <GigabitEthernet><id>0/0/0/4.1</id><mode>l2transport</mode></GigabitEthernet>
          </GigabitEthernet-subinterface>
        </interface>
        <l2vpn xmlns="http://tail-f.com/ned/cisco-ios-xr">
          <xconnect>
            <group>
              <name>SHOPS</name>
              <p2p>
                <name>TO_PE2</name>
                <interface><name>GigabitEthernet0/0/0/4.1</name></interface>
                <neighbor><address>10.255.0.2</address><pw-id>100</pw-id></neighbor>
              </p2p>
            </group>
          </xconnect>
        </l2vpn>
        <router xmlns="http://tail-f.com/ned/cisco-ios-xr">
          <ospf>
            <name>CORE</name>
            <area>
              <id>0</id>
              <interface><name>Loopback0</name></interface>
              <interface><name>GigabitEthernet0/0/0/0</name></interface>
              <interface><name>GigabitEthernet0/0/0/1</name><cost>10</cost></interface>
              <interface><name>GigabitEthernet0/0/0/2</name><passive/></interface>
            </area>
          </ospf>
          <bgp>
            <bgp-no-instance>
              <id>65000</id>
              <neighbor><id>10.255.0.2</id><remote-as>65000</remote-as><address-family><vpnv4><unicast/></vpnv4></address-family></neighbor>
              <neighbor><id>10.255.0.11</id><remote-as>65000</remote-as><address-family><vpnv4><unicast/></vpnv4></address-family></neighbor>
              <vrf>
                <name>RED</name>
                <rd>65000:11</rd>
                <neighbor><id>172.16.1.2</id><remote-as>65010</remote-as></neighbor>
              </vrf>
            </bgp-no-instance>
          </bgp>
        </router>
        <mpls xmlns="http://tail-f.com/ned/cisco-ios-xr">
          <ldp>
            <interface><name>GigabitEthernet0/0/0/0</name></interface>
            <interface><name>GigabitEthernet0/0/0/1</name></interface>
          </ldp>
        </mpls>
      </config>
    </device>
  </devices>
</config>
