"""Levels 4 and 5: where packets go, and where they go after a failure."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, permutations
from random import Random

from labeler.netconfig.facts.device import Device
from labeler.netconfig.forwarding import Forwarding, Trace, Unknown
from labeler.netconfig.metrics.rule import Case, Network, Rule, Section, shuffled, whole

# Bounds the work in a large network where few flows can be answered.
_MOST_FLOWS_TRIED = 1000
_GIVEN = " 전역 라우팅 테이블만 따집니다. 같은 서브넷은 서로 연결되어 있고, 주어진 장비만 라우팅에 참여한다고 봅니다."
_FLOW = "{src}에서 {dst}({dst_ip})까지 가는 패킷"
_IMPACT = (
    "'영향 없음 (현재경로: A → B가 장애{0} 미경유)' / '경로 변경 (현재경로: A → B, 대체경로: A → C → B)' / "
    "'통신 단절 (현재경로: A → B, 대체경로 없음)'"
)


@dataclass
class Flow:
    forwarding: Forwarding
    src: str
    src_ip: str
    dst: str
    dst_ip: str

    @cached_property
    def trace(self) -> Trace:
        return self.forwarding.trace(self.src, self.dst_ip)

    @property
    def path(self) -> list[str]:
        return _only(self.trace)

    def scope(self, kind: str, **more: str) -> dict[str, str]:
        return {"type": kind, "src": self.src, "dst": self.dst, "dst_ip": self.dst_ip, **more}


def _only(trace: Trace) -> list[str]:
    if len(trace.paths) != 1:
        raise Unknown
    return trace.paths[0]


def _arrows(path: list[str]) -> str:
    return " → ".join(path)


def _addresses(device: Device) -> list[str]:
    """What it is reached at: its management address and its loopback, or else its first address."""
    own = [ip for port in device.interfaces if port.is_routed for ip in port.ips]
    return list(dict.fromkeys(ip for ip in (device.address, device.loopback) if ip and ip in own)) or own[:1]


def _between(network: Network, devices: list[Device]) -> Iterator[Flow]:
    addresses = {device.name: found for device in devices if (found := _addresses(device))}
    for src, dst in permutations(addresses, 2):
        for position, ip in enumerate(addresses[dst]):
            yield Flow(network.forwarding, src, addresses[src][-1 if position else 0], dst, ip)


def _traced(network: Network, chance: Random) -> Iterator[Flow]:
    for flow in islice(shuffled(_between(network, network.devices), chance), _MOST_FLOWS_TRIED):
        try:
            flow.trace  # noqa: B018
        except Unknown:
            continue
        yield flow


def _pairs(network: Network, chance: Random) -> Iterator[Case]:
    return (Case(flow.scope("NODE_PAIR"), (flow,), network.devices) for flow in _traced(network, chance))


def _round_trips(network: Network, chance: Random) -> Iterator[Case]:
    for flow in _traced(network, chance):
        yield Case(flow.scope("NODE_PAIR", src_ip=flow.src_ip), (flow,), network.devices)


def _flows(network: Network, chance: Random) -> Iterator[Case]:
    for flow in _traced(network, chance):
        yield Case(flow.scope("FLOW", src_ip=flow.src_ip), (flow,), network.devices)


def _third_devices(network: Network, chance: Random) -> Iterator[tuple[Flow, str]]:
    """One on the path and one off it, or a guess of "off" would nearly always be right."""
    for flow in _traced(network, chance):
        on = {name for path in flow.trace.paths for name in path}
        others = [device.name for device in network.devices if device.name not in (flow.src, flow.dst)]
        for names in ([name for name in others if name in on], [name for name in others if name not in on]):
            if names:
                yield flow, chance.choice(names)


def _waypoints(network: Network, chance: Random) -> Iterator[Case]:
    for flow, name in _third_devices(network, chance):
        yield Case(flow.scope("WAYPOINT", waypoint=name), (flow, name), network.devices)


def _failed_devices(network: Network, chance: Random) -> Iterator[Case]:
    for flow, name in _third_devices(network, chance):
        after = network.forwarding.without_device(name)
        yield Case(flow.scope("NODE_FAILURE", node=name), (flow, after, "장비"), network.devices)


def _failed_links(network: Network, chance: Random) -> Iterator[Case]:
    for flow in _traced(network, chance):
        used, every = {hop.out for hop in flow.trace.hops}, network.forwarding.links
        for links in ([link for link in every if used & {*link}], [link for link in every if not used & {*link}]):
            if links:
                one, other = link = chance.choice(links)
                ends = {"node1": one.device.name, "node2": other.device.name}
                ends |= {"interface1": one.interface.name, "interface2": other.interface.name}
                after = network.forwarding.without(link)
                yield Case(flow.scope("LINK_FAILURE", **ends), (flow, after, "링크"), network.devices)


def _policies(network: Network, chance: Random) -> Iterator[Case]:
    edge = [device for device in network.devices if device.name.upper().startswith("CE")]
    flows = list(_between(network, edge))
    for name in shuffled(network.names(lambda d: d not in edge) if flows else [], chance):
        yield Case({"type": "POLICY", "policy_type": "waypoint", "waypoint": name}, (flows, name), network.devices)


def _reachability(flow: Flow) -> str:
    return f"경로: {_arrows(flow.path)}, 도달: 가능" if flow.trace.paths else "경로: 없음, 도달: 불가"


def _symmetry(flow: Flow) -> str:
    there, back = flow.path, _only(flow.forwarding.trace(flow.dst, flow.src_ip))
    if there == back[::-1]:
        return f"대칭 (경로: {_arrows(there)})"
    return f"비대칭 (정방향: {_arrows(there)}, 역방향: {_arrows(back)})"


def _all_paths(flow: Flow) -> str:
    paths = sorted(flow.trace.paths, key=lambda path: [name.casefold() for name in path])
    listed = ", ".join(f"경로{number}: {_arrows(path)}" for number, path in enumerate(paths, start=1))
    return f"{len(paths)}개 ({listed})" if paths else "0개"


def _impact(flow: Flow, after: Forwarding, what: str) -> str:
    now, then = _arrows(flow.path), after.trace(flow.src, flow.dst_ip)
    if not then.paths:
        return f"통신 단절 (현재경로: {now}, 대체경로 없음)"
    if set(then.hops) == set(flow.trace.hops):
        return f"영향 없음 (현재경로: {now}가 장애{what} 미경유)"
    if _only(then) == flow.path:  # It moved to a parallel link, which none of the three answers says.
        raise Unknown
    return f"경로 변경 (현재경로: {now}, 대체경로: {_arrows(_only(then))})"


def _loops(network: Network) -> str:
    loops = sorted((_arrows([*loop, loop[0]]) for loop in network.forwarding.loops()), key=str.casefold)
    return f"발견: {', '.join(loops)}" if loops else "없음"


def _complies(flows: list[Flow], waypoint: str) -> bool:
    if any(waypoint not in path for flow in flows for path in flow.trace.paths):
        return False
    if not any(flow.trace.paths for flow in flows):
        raise Unknown
    return True


_TRACEROUTE = Rule(
    "traceroute_path",
    "text",
    f"{_FLOW}은 어떤 장비들을 지납니까?",
    lambda f: _arrows(f.path),
    "양 끝을 포함해 'A → B → C'",
)
_LENGTH = Rule(
    "bounded_path_length", "numeric", f"{_FLOW}의 경로에는 양 끝을 포함해 장비가 몇 대 있습니까?", lambda f: len(f.path)
)
_REACH = Rule(
    "reachability_status",
    "text",
    "{src}({src_ip})에서 {dst}({dst_ip})까지 보낸 ICMP 패킷의 경로와 도달 여부를 알려주세요. 응답은 따지지 않습니다.",
    _reachability,
    "'경로: A → B → C, 도달: 가능' 또는 '경로: 없음, 도달: 불가'",
)
_SYMMETRY = Rule(
    "asymmetric_path_check",
    "text",
    "{src}({src_ip})에서 {dst}({dst_ip})까지 가는 경로와 돌아오는 경로는 같은 장비들을 지납니까?",
    _symmetry,
    "'대칭 (경로: A → B → C)' 또는 '비대칭 (정방향: A → B, 역방향: B → C → A)'",
)
_WAYPOINT = Rule(
    "waypoint_check",
    "text",
    f"{_FLOW}은 {{waypoint}} 장비를 경유합니까?",
    lambda f, name: f"{'경유함' if name in f.path else '경유 안함'} (경로: {_arrows(f.path)})",
    "'경유함 (경로: A → B → C)' 또는 '경유 안함 (경로: A → C)'",
)
_LOOPS = Rule(
    "loop_detection",
    "text",
    "어떤 목적지로든, 패킷이 주어진 장비들 사이를 도는 포워딩 루프가 있습니까?",
    _loops,
    "'없음' 또는 '발견: A → B → A' (사전순으로 처음인 장비에서 시작하고, 여럿이면 사전순으로 쉼표로 구분)",
)
_PATH_COUNT = Rule(
    "k_failure_tolerance",
    "text",
    f"{_FLOW}이 지금의 라우팅으로 지날 수 있는 장비 경로(ECMP 포함)는 몇 개입니까?",
    _all_paths,
    "사전순으로 'N개 (경로1: A → B → D, 경로2: A → C → D)' 또는 '0개'",
)
_LINK = Rule(
    "link_failure_impact",
    "text",
    f"링크의 양 끝인 {{node1}} {{interface1}}, {{node2}} {{interface2}} 인터페이스가 다운되면 {_FLOW}은 어떻게 됩니까?",
    _impact,
    _IMPACT.format("링크"),
)
_NODE = Rule(
    "node_failure_impact",
    "text",
    f"{{node}} 장비가 멈추고, 그 장비와 단둘이 서브넷을 쓰던 상대 인터페이스도 다운되면 {_FLOW}은 어떻게 됩니까?",
    _impact,
    _IMPACT.format("장비"),
)
_POLICY = Rule(
    "policy_compliance_check",
    "boolean",
    "이름이 CE로 시작하는 장비끼리 상대의 관리 주소나 Loopback 주소(인터페이스에 둘 다 없으면 첫 주소)로 보내어 "
    "도달하는 패킷은 모두 {waypoint} 장비를 지납니까?",
    _complies,
)

SECTIONS = [
    Section(category, level, cases, [rule._replace(question=rule.question + _GIVEN)], sampled=True)
    for category, level, cases, rule in [
        ("Reachability_Analysis", 4, _pairs, _TRACEROUTE),
        ("Reachability_Analysis", 4, _pairs, _LENGTH),
        ("Reachability_Analysis", 4, _flows, _REACH),
        ("Reachability_Analysis", 4, _round_trips, _SYMMETRY),
        ("Reachability_Analysis", 4, _waypoints, _WAYPOINT),
        ("Reachability_Analysis", 4, whole, _LOOPS),
        ("What_If_Analysis", 5, _pairs, _PATH_COUNT),
        ("What_If_Analysis", 5, _failed_links, _LINK),
        ("What_If_Analysis", 5, _failed_devices, _NODE),
        ("What_If_Analysis", 5, _policies, _POLICY),
    ]
]
