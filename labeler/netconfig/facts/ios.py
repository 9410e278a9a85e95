"""Cisco IOS, as NSO's cisco-ios driver writes it."""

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

_SWITCHES = {
    "http_server": ("ip/http/server",),
    "https_server": ("ip/http/secure-server",),
    "cef": ("ip/cef-conf/cef", "ip/cef"),
    "forward_protocol_nd": ("ip/forward-protocol/nd",),
    "enable_secret": ("enable/secret",),
    "password_encryption": ("service/password-encryption",),
    "banner": ("banner/*",),
}
# What the forwarding model either follows or can ignore. Anything else makes it give up on the device.
_KNOWN_IN_INTERFACE = {
    ".": "name description ip ipv6 mpls encapsulation keepalive mop duplex speed negotiation bandwidth cdp lldp "
    "media-type load-interval logging mtu xconnect",
    "ip": "address no-address ospf redirects unreachables proxy-arp helper-address",
    "ip/address": "primary",
    "ip/ospf": f"process-id cost {' '.join(xml.OSPF_TERMS)}",
    "mpls": "ip label mtu",
}
_KNOWN_IN_OSPF = "id router-id network passive-interface log-adjacency-changes auto-cost mpls"
_KNOWN_IN_ROUTE = "prefix mask forwarding-address interface metric name tag"


def read(config: Element, device: Device) -> None:
    _read_system(config, device)
    _read_access(config, device)
    ports = dict(xml.ports(config, "name"))
    device.interfaces = [_interface(name, port) for name, port in ports.items()]
    device.static_routes = list(_static_routes(config))
    device.vrfs = [_vrf(vrf) for path in ("vrf/definition", "ip/vrf") for vrf in config.iterfind(path)]
    device.pseudowires = [
        Pseudowire(needed(wire, "address"), needed(wire, "vcid"), name)
        for name, port in ports.items()
        for wire in port.iterfind(".//xconnect[address]")
    ]
    _read_ospf(config, ports, device)
    _read_bgp(config, device)
    _read_ldp(config, ports, device)
    _note_the_rest(config, ports, device)


def _read_system(config: Element, device: Device) -> None:
    device.domain = text(config, "ip/domain/name", "ip/domain-name")
    device.config_register = text(config, "config-register")
    device.users = texts(config, "username/name")
    device.ntp_servers = texts(config, "ntp/server//peer-list/name")
    device.name_servers = texts(config, "ip/name-server", "ip/name-server//address")
    device.syslog_servers = texts(config, "logging/host", "logging/host//host", "logging/hostname/host")
    device.switches = {name: has(config, *paths) for name, paths in _SWITCHES.items()}


def _read_access(config: Element, device: Device) -> None:
    for line in (*config.iterfind("line/vty"), *config.iterfind("line/vty-single-conf/vty")):
        device.vty_ranges.append(" ".join(texts(line, "first", "last")))
        device.vty_transports.append(" ".join(xml.words(line, "transport/input")))
        method = " ".join(xml.words(line, "login") + texts(line, "login/authentication"))
        device.vty_logins.append(method or ("line" if has(line, "login") else ""))
    device.ssh_version = text(config, "ip/ssh/version")
    device.has_ssh = has(config, "ip/ssh") or any("ssh" in each.split() for each in device.vty_transports)
    device.has_snmp_community = has(config, "snmp-server/community", "snmp-server/host")
    device.aaa_method = xml.aaa_method(config) if has(config, "aaa/new-model") else None
    device.acls = texts(config, "ip/access-list/*/*/name", "access-list/*/id", "access-list/*/listnumber")


def _interface(name: str, port: Element) -> Interface:
    found = (*port.iterfind("ip/address/primary"), *port.iterfind("ip/address/secondary"))
    return Interface(
        name,
        [xml.address(needed(each, "address"), needed(each, "mask")) for each in found],
        not has(port, "shutdown"),
        text(port, ".//vrf/forwarding") or DEFAULT_VRF,
        text(port, "encapsulation/dot1Q/vlan-id"),
        text(port, "mtu"),
    )


def _static_routes(config: Element) -> Iterator[StaticRoute]:
    for table in (*config.iterfind("ip/route"), *config.iterfind("ip/route/vrf")):
        for route in table.iterfind("*[prefix]"):
            next_hop = text(route, "forwarding-address")
            yield StaticRoute(
                str(IPv4Network(f"{needed(route, 'prefix')}/{needed(route, 'mask')}")),
                next_hop and str(IPv4Address(next_hop)),
                text(route, "interface"),
                int(text(route, "metric") or 1),
                text(table, "name") or DEFAULT_VRF,
            )


def _vrf(vrf: Element) -> Vrf:
    imports, exports = (texts(vrf, f".//route-target/{way}/asn-ip") for way in ("import", "export"))
    return Vrf(needed(vrf, "name"), text(vrf, "rd"), imports, exports)


def _read_ospf(config: Element, ports: dict[str, Element], device: Device) -> None:
    processes = {needed(process, "id"): process for process in config.iterfind("router/ospf")}
    device.ospf_router_id = text(config, "router/ospf/router-id")
    for interface in device.interfaces:
        port = ports[interface.name]
        if not (place := _ospf_place(interface, port, processes)):
            continue
        # Naming a process on an interface starts it.
        process = processes.setdefault(place[0], Element("ospf"))
        if has(process, "passive-interface/default"):
            is_passive = interface.name not in texts(process, "*/disable//name", "disable/passive-interface//name")
        else:
            is_passive = interface.name in texts(process, "passive-interface/interface/name")
        cost = xml.ospf_cost(interface.name, port, text(port, "ip/ospf/cost"), process)
        terms = xml.ospf_terms(*port.iterfind("ip/ospf"))
        device.ospf_interfaces.append(OspfInterface(interface.name, xml.area_number(place[1]), cost, is_passive, terms))
    device.ospf_processes = list(processes)
    if len(in_global := [process for process in processes.values() if not has(process, "vrf")]) > 1:
        device.unmodelled.append("several OSPF processes")
    for process in in_global:
        unknown = others(process, ".", _KNOWN_IN_OSPF) + others(process, "mpls", "ldp")
        # A default has exceptions, which versions of the driver write in different ways.
        unknown += others(process, "passive-interface", "interface")
        device.unmodelled += [f"ospf {tag}" for tag in unknown]


def _ospf_place(interface: Interface, port: Element, processes: dict[str, Element]) -> tuple[str, str] | None:
    """Its process and area. The interface's own command comes first, and then the narrowest `network` that fits."""
    if (own := port.find("ip/ospf/process-id")) is not None:
        return needed(own, "id"), needed(own, "area")
    fitting = [
        (wildcard, number, needed(network, "area"))
        for number, process in processes.items()
        if interface.ips and (text(process, "vrf") or DEFAULT_VRF) == interface.vrf
        for network in process.iterfind("network")
        for wildcard in [int(IPv4Address(needed(network, "mask")))]
        if int(IPv4Address(interface.ips[0])) | wildcard == int(IPv4Address(needed(network, "ip"))) | wildcard
    ]
    return min(fitting)[1:] if fitting else None


def _read_bgp(config: Element, device: Device) -> None:
    if (bgp := config.find("router/bgp")) is None:
        return
    device.bgp_as, device.bgp_router_id = xml.as_number(needed(bgp, "as-no")), text(bgp, "bgp/router-id")
    groups = {text(group, "id"): group for group in bgp.iterfind("neighbor-tag/neighbor")}
    tables = {DEFAULT_VRF: bgp} | {needed(vrf, "name"): vrf for vrf in bgp.iterfind("address-family/with-vrf/ipv4/vrf")}
    for vrf, table in tables.items():
        for peer in table.iterfind("neighbor"):
            group = groups.get(text(peer, "peer-group"), peer)
            remote = text(peer, "remote-as") or text(group, "remote-as")
            source = xml.named_interface(peer, "update-source") or xml.named_interface(group, "update-source")
            device.bgp_neighbors.append(
                Neighbor(needed(peer, "id"), xml.as_number(remote) if remote else None, vrf, source)
            )
    is_ipv4_by_default = text(bgp, "bgp/default/ipv4-unicast") != "false"
    if has(bgp, "address-family/ipv4/neighbor/activate") or (is_ipv4_by_default and has(bgp, "neighbor", "bgp/listen")):
        device.other_routes.append("bgp")


def _read_ldp(config: Element, ports: dict[str, Element], device: Device) -> None:
    automatic = config.find("router/ospf/mpls/ldp/autoconfig")
    areas = [] if automatic is None else list(map(xml.area_number, texts(automatic, "area", "area/*"))) or device.areas
    in_ospf = {member.name for member in device.ospf_interfaces if member.area in areas}
    device.ldp_interfaces = [
        port.name
        for port in device.interfaces
        if has(ports[port.name], "mpls/ip") or (port.name in in_ospf and not port.is_loopback)
    ]
    source = text(config, "mpls/ldp/router-id/interface") or xml.named_interface(config, "mpls/ldp/router-id")
    device.ldp_router_id = next((port.ips[0] for port in device.interfaces if port.name == source and port.ips), None)


def _note_the_rest(config: Element, ports: dict[str, Element], device: Device) -> None:
    device.other_routes += others(config, "router", "ospf bgp")
    device.other_routes += [f"static {tag}" for tag in others(config, "ip/route/*[prefix]", _KNOWN_IN_ROUTE)]
    device.unmodelled += [path for path in ("control-plane/*", "ip/local/policy") if has(config, path)]
    if "false" in texts(config, "ip/routing", "ip/routing-conf/routing"):
        device.unmodelled.append("no ip routing")
    for interface in device.interfaces:
        port = ports[interface.name]
        if interface.is_up and interface.vrf == DEFAULT_VRF and has(port, "ip/address", "ip/unnumbered"):
            unknown = [tag for path, known in _KNOWN_IN_INTERFACE.items() for tag in others(port, path, known)]
            unknown += [] if port.tag in xml.PLAIN_TYPES else ["type"]
            device.unmodelled += [f"{interface.name} {tag}" for tag in unknown if tag != "shutdown"]
