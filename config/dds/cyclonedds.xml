<?xml version="1.0" encoding="UTF-8"?>
<!-- Loopback without multicast, as in Genie Sim's container. -->
<CycloneDDS xmlns="https://cdds.io/config">
  <Domain Id="any">
    <General>
      <Interfaces>
        <NetworkInterface name="lo" multicast="false"/>
      </Interfaces>
      <!-- Loopback carries large datagrams, so a camera frame needs few system calls. -->
      <MaxMessageSize>65500B</MaxMessageSize>
      <FragmentSize>62000B</FragmentSize>
    </General>
    <Discovery>
      <Peers>
        <Peer address="127.0.0.1"/>
      </Peers>
    </Discovery>
    <Internal>
      <!-- Room for whole frames. The kernel grants at most net.core.rmem_max. -->
      <SocketReceiveBufferSize max="16MB"/>
      <Watermarks>
        <WhcHigh>8MB</WhcHigh>
        <WhcHighInit>8MB</WhcHighInit>
      </Watermarks>
    </Internal>
  </Domain>
</CycloneDDS>
