<!-- A model-written example with faults planted in it, not a real device. -->
<config xmlns="http://tail-f.com/ns/config/1.0">
  <devices xmlns="http://tail-f.com/ns/ncs">
    <device>
      <name>CE2</name>
      <address>198.51.100.2</address>
      <port>2222</port>
      <config>
        <hostname xmlns="urn:ios">CE2</hostname>
        <version xmlns="urn:ios">12.4</version>
        <username xmlns="urn:ios"><name>noc</name><secret><type>0</type><secret>Example-pass-1</secret></secret></username>
        <ip xmlns="urn:ios">
          <http><server>true</server></http>
          <route><ip-route-forwarding-list><prefix>0.0.0.0</prefix><mask>0.0.0.0</mask><forwarding-address>198.51.100.1</forwarding-address></ip-route-forwarding-list></route>
        </ip>
        <interface xmlns="urn:ios">
          <GigabitEthernet>
            <name>0/0</name>
            <ip><address><primary><address>198.51.100.2</address><mask>255.255.255.252</mask></primary></address></ip>
          </GigabitEthernet>
          <GigabitEthernet>
            <name>0/1</name>
            <ip><address><primary><address>10.9.9.1</address><mask>255.255.255.0</mask></primary></address></ip>
            <shutdown/>
          </GigabitEthernet>
        </interface>
        <line xmlns="urn:ios"><vty><first>0</first><last>4</last><login><local/></login><transport><input>telnet</input></transport></vty></line>
      </config>
    </device>
  </devices>
</config>
