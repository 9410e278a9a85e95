"""Where a packet goes, by the connected, static and single-area OSPF routes of the global IPv4 table.

Interfaces in one subnet are taken to be linked. Whatever the files leave open raises Unknown, and is never guessed.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from ipaddress import IPv4Address
from itertools import islice
from typing import Literal, NamedTuple

import networkx as nx

from labeler.netconfig.facts.device import DEFAULT_VRF, Device, Interface, OspfInterface, StaticRoute, parsed

_OSPF_DISTANCE, _NEVER_INSTALLED, _MOST_PATHS = 110, 255, 4

# Its first address, and its length.
Prefix = tuple[int, int]
# A packet `left` if it went to an address that none of the devices has.
End = Literal["delivered", "dropped", "left"]


class Unknown(Exception):
    """The facts do not settle the answer, so the question is not asked."""


@dataclass(frozen=True, eq=False)
class Port:
    device: Device
    interface: Interface
    ip: int
    subnet: Prefix
    ospf: OspfInterface | None

    @property
    def speaks_ospf(self) -> bool:
        return self.ospf is not None and not self.ospf.is_passive and not self.interface.is_loopback


class Hop(NamedTuple):
    out: Port
    into: Port


class Trace(NamedTuple):
    """`paths` has one list of names for each equal-cost path, and none if the packet does not arrive."""

    paths: list[list[str]]
    hops: list[Hop]


def ports_of(devices: Sequence[Device]) -> list[Port]:
    """Every address that is up, those in a VRF too. A subinterface goes down with its parent."""
    ports = []
    for device in devices:
        members = {member.name: member for member in device.ospf_interfaces}
        shut = {interface.name for interface in device.interfaces if not interface.is_up}
        ports += [
            Port(device, interface, int(parsed(address).ip), _prefix(address), members.get(interface.name))
            for interface in device.interfaces
            if shut.isdisjoint((interface.name, interface.name.partition(".")[0]))
            for address in interface.addresses
        ]
    return ports


def _prefix(address: str) -> Prefix:
    network = parsed(address).network
    return int(network.network_address), network.prefixlen


def _around(ip: int, length: int) -> Prefix:
    return ip >> (32 - length) << (32 - length), length


class Forwarding:
    """The network with only these ports up."""

    def __init__(self, devices: Sequence[Device], ports: Sequence[Port]) -> None:
        self._devices, self._ports = {device.name: device for device in devices}, ports
        self._owners: dict[int, list[Port]] = defaultdict(list)
        self._subnets: dict[Prefix, list[Port]] = defaultdict(list)
        self._advertisers: dict[Prefix, list[Port]] = defaultdict(list)
        self._statics: dict[tuple[str, Prefix], list[StaticRoute]] = defaultdict(list)
        self._costs: dict[Prefix, dict[object, int]] = {}
        for port in ports:
            self._owners[port.ip].append(port)
            if port.interface.vrf == DEFAULT_VRF:
                self._subnets[port.subnet].append(port)
                if port.ospf:
                    is_host = port.interface.is_loopback and "network point-to-point" not in port.ospf.terms
                    self._advertisers[(port.ip, 32) if is_host else port.subnet].append(port)
        for device in devices:
            for route in device.static_routes:
                if route.vrf == DEFAULT_VRF and route.distance < _NEVER_INSTALLED:
                    self._statics[device.name, _prefix(route.prefix)].append(route)
        self._prefixes = {*self._subnets, *self._advertisers, *(prefix for _, prefix in self._statics)}
        self._lengths = sorted({length for _, length in self._prefixes}, reverse=True)
        self._speakers = {port.device.name: port.device for ports in self._advertisers.values() for port in ports}

    @cached_property
    def links(self) -> list[Hop]:
        """Subnets with two ends. What a shared segment's failure means depends on switches that no file shows."""
        pairs = (Hop(*ports) for ports in self._subnets.values() if len(ports) == 2)
        links = [link for link in pairs if link.out.device is not link.into.device]
        # A parent would take its subinterfaces down with it.
        parents = {(port.device.name, port.interface.name.rpartition(".")[0]) for port in self._ports}
        return [link for link in links if all((end.device.name, end.interface.name) not in parents for end in link)]

    def without(self, down: Collection[Port]) -> "Forwarding":
        return Forwarding(list(self._devices.values()), [port for port in self._ports if port not in down])

    def without_device(self, name: str) -> "Forwarding":
        own = {port for port in self._ports if port.device.name == name}
        pairs = (ports for ports in self._subnets.values() if len(ports) == 2 and not own.isdisjoint(ports))
        return self.without(own.union(*pairs))

    def trace(self, source: str, address: str) -> Trace:
        """One way, to an address that one device has. Equal-cost paths must all arrive, or none."""
        ip = int(IPv4Address(address))
        if len(self._owners.get(ip, ())) != 1:
            raise Unknown
        graph = self._graph([source], ip)
        hops = _hops_in(graph)
        if "left" in graph or (len(hops) > 1 and _use_management(hops)):
            raise Unknown
        if "delivered" not in graph:
            return Trace([], hops)
        if "dropped" in graph or not nx.is_directed_acyclic_graph(graph):
            raise Unknown
        paths = list(islice(nx.all_simple_paths(graph, (source,), "delivered"), _MOST_PATHS + 1))
        if len(paths) > _MOST_PATHS:  # IOS installs four by default, and which is not in the file.
            raise Unknown
        return Trace(sorted([name for (name,) in path[:-1]] for path in paths), hops)

    def loops(self) -> list[list[str]]:
        """For any destination. Each starts at the first of its names."""
        edges = {*self._owners, *(ip + 1 for ip in self._owners)}
        edges |= {ip for start, length in self._prefixes for ip in (start, start + 2 ** (32 - length))}
        found = set()
        # All addresses between two edges go the same way.
        for ip in edges - {2**32}:
            graph = self._graph(self._devices, ip)
            if nx.is_directed_acyclic_graph(graph):
                continue
            for cycle in nx.simple_cycles(graph):
                names = [name for (name,) in cycle]
                first = names.index(min(names, key=str.casefold))
                found.add((*names[first:], *names[:first]))
                if len(found) > _MOST_PATHS:
                    raise Unknown
            if _use_management(_hops_in(graph)):
                raise Unknown
        return sorted(map(list, found))

    def _graph(self, sources: Collection[str], ip: int) -> nx.DiGraph:
        """Of all that packets from the sources may pass. A device is a tuple, so that no name can be an End."""
        graph, waiting, seen = nx.DiGraph(), list(sources), set(sources)
        prefixes = [prefix for length in self._lengths if (prefix := _around(ip, length)) in self._prefixes]
        while waiting:
            name = waiting.pop()
            for step in self._steps(self._devices[name], ip, prefixes):
                if not isinstance(step, Hop):
                    graph.add_edge((name,), step)
                    continue
                after = step.into.device.name
                graph.add_edge((name,), (after,))
                graph.edges[(name,), (after,)].setdefault("hops", []).append(step)
                if after not in seen:
                    seen.add(after)
                    waiting.append(after)
        return graph

    def _steps(self, device: Device, ip: int, prefixes: list[Prefix]) -> Sequence[Hop | End]:
        if device.unmodelled:
            raise Unknown
        if any(port.device is device and port.interface.is_routed for port in self._owners.get(ip, ())):
            return ["delivered"]
        if device.other_routes or (device.name in self._speakers and not self._is_ospf_plain):
            raise Unknown
        for prefix in prefixes:
            if out := self._port_on(device, prefix):
                return [self._handed(out, ip)]
            by_distance: dict[int, list[Hop | End]] = defaultdict(list)
            learned = self._ospf_hops(device, prefix)
            for route in sorted(self._statics.get((device.name, prefix), ()), key=lambda route: route.distance):
                if route.distance > min(by_distance, default=_OSPF_DISTANCE if learned else _NEVER_INSTALLED):
                    break
                if step := self._static_step(device, route):
                    by_distance[route.distance].append(step)
            if learned and _OSPF_DISTANCE in by_distance:
                raise Unknown
            if steps := next(iter(by_distance.values()), learned):
                return steps
        return ["dropped"]

    def _port_on(self, device: Device, subnet: Prefix) -> Port | None:
        return next((port for port in self._subnets.get(subnet, ()) if port.device is device), None)

    def _handed(self, out: Port, ip: int) -> Hop | End:
        if out.interface.is_loopback:
            return "dropped"
        if not (owners := self._owners.get(ip)):
            return "left"
        into = owners[0]
        if len(owners) > 1 or into is out or into.subnet != out.subnet or into.interface.vrf != DEFAULT_VRF:
            raise Unknown
        if into.interface.is_loopback or not _share_a_vlan(out, into):
            raise Unknown
        return Hop(out, into)

    def _static_step(self, device: Device, route: StaticRoute) -> Hop | End | None:
        """None if the route is withdrawn."""
        if route.interface == "Null0":
            return "dropped"
        if route.next_hop is None:  # It would take proxy ARP.
            raise Unknown
        ip = int(parsed(route.next_hop).ip)
        for prefix in (_around(ip, length) for length in self._lengths):
            if out := self._port_on(device, prefix):
                if route.interface not in (None, out.interface.name):
                    raise Unknown
                return self._handed(out, ip)
            statics = [other for other in self._statics.get((device.name, prefix), ()) if other is not route]
            if statics or self._ospf_hops(device, prefix):  # Systems differ in how they resolve one route by another.
                raise Unknown
        if route.interface:
            raise Unknown
        return None

    @cached_property
    def _is_ospf_plain(self) -> bool:
        """One area, known costs, and no doubt about who becomes whose neighbour."""
        members = [(port, port.ospf) for ports in self._advertisers.values() for port in ports if port.ospf]
        ids = Counter(device.ospf_router_id for device in self._speakers.values() if device.ospf_router_id)
        ids.update(
            ip
            for device in self._speakers.values()
            if not device.ospf_router_id
            for ip in {ip for port in device.interfaces if port.is_routed for ip in port.ips}
        )
        return (
            not any(device.unmodelled for device in self._speakers.values())
            and max(ids.values()) == 1
            and len({member.area for _, member in members}) == 1
            and all(member.cost and len(self._owners[port.ip]) == 1 for port, member in members)
            and all(_agree([port for port in ports if port.speaks_ospf]) for ports in self._subnets.values())
        )

    @cached_property
    def _ospf_backwards(self) -> nx.DiGraph:
        """Routers and subnets, with each arrow turned round, so that one search finds every cost to a prefix."""
        graph = nx.DiGraph()
        graph.add_nodes_from(self._speakers)
        for subnet, ports in self._subnets.items():
            for port in ports:
                if port.ospf and port.speaks_ospf:
                    graph.add_edge(subnet, port.device.name, weight=port.ospf.cost)
                    graph.add_edge(port.device.name, subnet, weight=0)
        return graph

    def _ospf_hops(self, device: Device, prefix: Prefix) -> list[Hop | End]:
        if device.name not in self._speakers or prefix not in self._advertisers:
            return []
        graph = self._ospf_backwards
        if prefix not in self._costs:
            last = [((), port.device.name, port.ospf.cost) for port in self._advertisers[prefix] if port.ospf]
            graph.add_weighted_edges_from(last)
            self._costs[prefix] = nx.single_source_dijkstra_path_length(graph, ())
            graph.remove_node(())
        costs = self._costs[prefix]
        return [
            Hop(out, into)
            for subnet in (graph[device.name] if device.name in costs else ())
            if (out := self._port_on(device, subnet)) and out.ospf and out.ospf.cost
            if costs[subnet] + out.ospf.cost == costs[device.name]
            for into in self._subnets[subnet]
            if into.speaks_ospf and costs[into.device.name] == costs[subnet]
        ]


def _hops_in(graph: nx.DiGraph) -> list[Hop]:
    return [hop for *_, hops in graph.edges.data("hops", default=()) for hop in hops]


def _use_management(hops: list[Hop]) -> bool:
    """IOS XR does not route between its management port and the others."""
    return any(port.interface.name.startswith("MgmtEth") for hop in hops for port in hop)


def _share_a_vlan(one: Port, other: Port) -> bool:
    """An untagged port may reach a tagged one through a switch."""
    return len({one.interface.vlan, other.interface.vlan} - {None}) < 2


def _agree(ports: list[Port]) -> bool:
    """Whether these OSPF interfaces of one subnet surely become neighbours."""
    if len(ports) < 2:
        return True
    terms = {(*port.ospf.terms, port.interface.mtu) for port in ports if port.ospf}
    kinds = {term for port in ports if port.ospf for term in port.ospf.terms if term.startswith("network ")}
    return (
        len(terms) == 1
        and kinds <= {"network broadcast", *(["network point-to-point"] if len(ports) == 2 else [])}
        # IOS XR counts the Ethernet header in its MTU, and IOS does not.
        and (ports[0].interface.mtu is None or len({port.device.os for port in ports}) == 1)
        and len({port.device.name for port in ports}) == len(ports)
        and all(_share_a_vlan(ports[0], port) and not port.interface.name.startswith("MgmtEth") for port in ports)
    )
