"""The facts of one device. They are written to `facts_*.json` as they stand here, so none may hold a secret."""

from dataclasses import dataclass, field
from functools import cache
from ipaddress import IPv4Interface
from typing import Literal

DEFAULT_VRF = "default"
# An AAA login that starts with none of TACACS+, RADIUS and the local users, or whose lists differ.
OTHER_METHOD = "other"

parsed = cache(IPv4Interface)


@dataclass
class Interface:
    """`addresses` are written as 192.0.2.1/255.255.255.0, and the primary one comes first."""

    name: str
    addresses: list[str]
    is_up: bool
    vrf: str
    vlan: str | None
    mtu: str | None

    @property
    def ips(self) -> list[str]:
        return [address.partition("/")[0] for address in self.addresses]

    @property
    def is_loopback(self) -> bool:
        return self.name.startswith("Loopback")

    @property
    def is_routed(self) -> bool:
        """Whether it has a place in the global routing table."""
        return self.is_up and bool(self.addresses) and self.vrf == DEFAULT_VRF


@dataclass
class StaticRoute:
    prefix: str
    next_hop: str | None
    interface: str | None
    distance: int
    vrf: str


@dataclass
class OspfInterface:
    """`cost` is None if it depends on the hardware. `terms` are the settings that neighbours must agree on."""

    name: str
    area: str
    cost: int | None
    is_passive: bool
    terms: list[str]


@dataclass
class Neighbor:
    address: str
    remote_as: int | None
    vrf: str
    update_source: str | None


@dataclass
class Vrf:
    name: str
    rd: str | None
    imports: list[str]
    exports: list[str]


@dataclass
class Pseudowire:
    peer: str
    id: str
    interface: str | None


@dataclass
class Device:
    """`name` and `address` are those by which NSO manages it."""

    name: str
    file: str
    os: Literal["IOS", "IOS XR"]
    address: str | None
    port: str

    hostname: str | None = None
    version: str | None = None
    timezone: str | None = None
    domain: str | None = None
    config_register: str | None = None
    users: list[str] = field(default_factory=list)
    ntp_servers: list[str] = field(default_factory=list)
    name_servers: list[str] = field(default_factory=list)
    syslog_servers: list[str] = field(default_factory=list)
    # The severity by destination: buffered, console or monitor.
    logging: dict[str, str] = field(default_factory=dict)
    # Whether each of some plain on-or-off commands is in the file.
    switches: dict[str, bool] = field(default_factory=dict)

    has_ssh: bool = False
    ssh_version: str | None = None
    has_snmp_community: bool = False
    aaa_method: str | None = None
    acls: list[str] = field(default_factory=list)
    # One item for each range of lines.
    vty_ranges: list[str] = field(default_factory=list)
    vty_logins: list[str] = field(default_factory=list)
    vty_transports: list[str] = field(default_factory=list)

    interfaces: list[Interface] = field(default_factory=list)
    static_routes: list[StaticRoute] = field(default_factory=list)
    ospf_processes: list[str] = field(default_factory=list)
    ospf_router_id: str | None = None
    ospf_interfaces: list[OspfInterface] = field(default_factory=list)
    bgp_as: int | None = None
    bgp_router_id: str | None = None
    bgp_neighbors: list[Neighbor] = field(default_factory=list)
    vrfs: list[Vrf] = field(default_factory=list)
    pseudowires: list[Pseudowire] = field(default_factory=list)
    ldp_interfaces: list[str] = field(default_factory=list)
    ldp_router_id: str | None = None

    # What may put routes in its global table that the forwarding model knows nothing of.
    other_routes: list[str] = field(default_factory=list)
    # Settings that may change what it accepts, forwards or tells its OSPF neighbours.
    unmodelled: list[str] = field(default_factory=list)

    @property
    def areas(self) -> list[str]:
        return sorted({member.area for member in self.ospf_interfaces}, key=int)

    @property
    def loopback(self) -> str | None:
        return next((port.ips[0] for port in self.interfaces if port.is_loopback and port.is_routed), None)
