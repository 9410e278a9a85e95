"""Cisco IOS XR, as NSO's cisco-iosxr driver writes it."""

from collections.abc import Iterator
from ipaddress import IPv4Address, IPv4Network
from xml.etree.ElementTree import Element

from labeler.netconfig.facts import elements as xml
from labeler.netconfig.facts.device import (
    DEFAULT_VRF,
    Device,
    Interface,
    Neighbor,
    OspfInterface,
    Pseudowire,
    StaticRoute,
    Vrf,
)
from labeler.netconfig.facts.elements import has, needed, others, text, texts

# What the forwarding model either follows or can ignore. Anything else makes it give up on the device.
_KNOWN_IN_INTERFACE = {
    ".": "id description ipv4 ipv6 encapsulation mtu cdp lldp speed duplex negotiation bandwidth load-interval",
    "ipv4": "address",
}
_INHERITED = f"cost passive mpls {' '.join(xml.OSPF_TERMS)}"
_KNOWN_IN_OSPF = {
    ".": f"name router-id log auto-cost area vrf address-family {_INHERITED}",
    "area": f"id interface {_INHERITED}",
    "area/interface": f"name {_INHERITED}",
    ".//mpls": "ldp",
}
_ROUTES = "address-family/ipv4/unicast/*"
_KNOWN_IN_ROUTE = "net address interface distance description tag"


def read(config: Element, device: Device) -> None:
    _read_system(config, device)
    ports = dict(xml.ports(config, "id"))
    device.interfaces = [_interface(name, port) for name, port in ports.items()]
    device.static_routes = list(_static_routes(config))
    device.vrfs = [_vrf(vrf, config) for vrf in config.iterfind("vrf/vrf-list")]
    device.pseudowires = [
        Pseudowire(needed(wire, "address"), needed(wire, "pw-id"), text(circuit, "interface/name"))
        for circuit in config.iterfind("l2vpn//neighbor[pw-id]/..")
        for wire in circuit.iterfind("neighbor[pw-id]")
    ]
    _read_ospf(config, ports, device)
    _read_bgp(config, device)
    device.ldp_interfaces = texts(config, "mpls/ldp/interface/name")
    if has(config, "router/ospf//mpls/ldp/auto-config"):
        automatic = [member.name for member in device.ospf_interfaces if not member.name.startswith("Loopback")]
        device.ldp_interfaces = list(dict.fromkeys(device.ldp_interfaces + automatic))
    device.ldp_router_id = text(config, "mpls/ldp/router-id")
    _note_the_rest(config, ports, device)


def _read_system(config: Element, device: Device) -> None:
    """What the admin plane sets counts too, since it stands in the file."""
    device.domain = text(config, "domain/name")
    device.users = texts(config, "username/name", "admin/aaa/authentication/users/user/name")
    device.ntp_servers = texts(config, "ntp/server//server-list/name", "ntp/server//address")
    device.name_servers = texts(config, "domain/name-server", "domain/name-server/address")
    device.syslog_servers = texts(config, "logging/host", "logging/host/address", "logging/*/host/address")
    device.switches = {"banner": has(config, "banner/*")}
    device.has_ssh, device.ssh_version = has(config, "ssh/server"), "2" if has(config, "ssh/server/v2") else None
    device.has_snmp_community = has(config, "snmp-server/community", "snmp-server/host", "admin//snmpCommunityEntry")
    device.aaa_method = xml.aaa_method(config) if has(config, "aaa", "admin/aaa") else None
    device.acls = texts(config, "ipv4/access-list/named-acl/name")
    for line in config.iterfind("line/default"):
        device.vty_transports.append(" ".join(xml.words(line, "transport/input")))
        device.vty_logins.append(" ".join(xml.words(line, "login") + texts(line, "login/authentication")))


def _interface(name: str, port: Element) -> Interface:
    found = (*port.iterfind("ipv4/address[ip]"), *port.iterfind("ipv4/address-secondary-list/address"))
    return Interface(
        name,
        [xml.address(needed(each, "ip"), text(each, "mask")) for each in found],
        not has(port, "shutdown"),
        text(port, "vrf") or DEFAULT_VRF,
        text(port, "encapsulation/dot1q/vlan-id"),
        text(port, "mtu"),
    )


def _static_routes(config: Element) -> Iterator[StaticRoute]:
    for table in (*config.iterfind("router/static"), *config.iterfind("router/static/vrf")):
        for route in table.iterfind(f"{_ROUTES}[net]"):
            next_hop = text(route, "address")
            yield StaticRoute(
                str(IPv4Network(needed(route, "net"))),
                next_hop and str(IPv4Address(next_hop)),
                text(route, "interface"),
                int(text(route, "distance") or 1),
                text(table, "name") or DEFAULT_VRF,
            )


def _vrf(vrf: Element, config: Element) -> Vrf:
    name = needed(vrf, "name")
    in_bgp = (text(each, "rd") for each in config.iterfind("router/bgp/*/vrf") if text(each, "name") == name)
    imports, exports = (texts(vrf, f".//{way}/route-target/address-list/name") for way in ("import", "export"))
    return Vrf(name, text(vrf, "rd") or next(in_bgp, None), imports, exports)


def _read_ospf(config: Element, ports: dict[str, Element], device: Device) -> None:
    processes = config.findall("router/ospf")
    device.ospf_processes = [needed(process, "name") for process in processes]
    device.ospf_router_id = text(config, "router/ospf/router-id")
    if len(processes) > 1:
        device.unmodelled.append("several OSPF processes")
    for process in processes:
        unknown = [tag for path, known in _KNOWN_IN_OSPF.items() for tag in others(process, path, known)]
        device.unmodelled += [f"ospf {tag}" for tag in unknown]
        for area in process.iterfind(".//area[id]"):
            for member in area.iterfind("interface"):
                name, levels = needed(member, "name"), (member, area, process)
                given = next(filter(None, (text(level, "cost") for level in levels)), None)
                passive = next((level for level in levels if has(level, "passive")), None)
                device.ospf_interfaces.append(
                    OspfInterface(
                        name,
                        xml.area_number(needed(area, "id")),
                        xml.ospf_cost(name, ports.get(name), given, process),
                        passive is not None and "disable" not in xml.words(passive, "passive") + texts(passive, "*/*"),
                        xml.ospf_terms(*levels),
                    )
                )


def _read_bgp(config: Element, device: Device) -> None:
    if (bgp := config.find("router/bgp/*[id]")) is None:
        return
    device.bgp_as, device.bgp_router_id = xml.as_number(needed(bgp, "id")), text(bgp, "bgp/router-id")
    groups = {text(group, "name"): group for group in bgp.iterfind("neighbor-group")}
    for vrf, table in ({DEFAULT_VRF: bgp} | {needed(vrf, "name"): vrf for vrf in bgp.iterfind("vrf")}).items():
        for peer in table.iterfind("neighbor"):
            group = groups.get(text(peer, "use/neighbor-group"), peer)
            remote = text(peer, "remote-as") or text(group, "remote-as")
            source = xml.named_interface(peer, "update-source") or xml.named_interface(group, "update-source")
            device.bgp_neighbors.append(
                Neighbor(needed(peer, "id"), xml.as_number(remote) if remote else None, vrf, source)
            )
    if has(bgp, "neighbor/address-family/ipv4", "neighbor-group/address-family/ipv4"):
        device.other_routes.append("bgp")


def _note_the_rest(config: Element, ports: dict[str, Element], device: Device) -> None:
    device.other_routes += others(config, "router", "ospf bgp static")
    device.other_routes += [f"static {tag}" for tag in others(config, f"router/static/{_ROUTES}", _KNOWN_IN_ROUTE)]
    device.unmodelled += [path for path in ("apply-group", "lpts") if has(config, path)]
    for interface in device.interfaces:
        port = ports[interface.name]
        if interface.is_up and interface.vrf == DEFAULT_VRF and has(port, "ipv4"):
            unknown = [tag for path, known in _KNOWN_IN_INTERFACE.items() for tag in others(port, path, known)]
            unknown += [] if port.tag in xml.PLAIN_TYPES and interface.addresses else ["type"]
            device.unmodelled += [f"{interface.name} {tag}" for tag in unknown if tag != "shutdown"]
