"""LDP, and the pseudowires of L2VPN."""

from collections import defaultdict

from labeler.netconfig.metrics.rule import (
    BOTH_WAYS,
    NOT_SET,
    Network,
    Rule,
    Section,
    each_device,
    listed_and_counted,
    whole,
)


def _wires(network: Network) -> dict[tuple[str, str], set[str]]:
    """The ids from one device to another. A peer that has no file cannot be judged, and is left out."""
    wires = defaultdict(set)
    for device in network.devices:
        for wire in device.pseudowires:
            for peer in network.owners(wire.peer):
                wires[device.name, peer.name].add(wire.id)
    return dict(wires)


def _pairs(network: Network) -> list[str]:
    return ["<->".join(sorted(ends, key=str.casefold)) for ends in _wires(network)]


def _one_way(network: Network) -> list[str]:
    wires = _wires(network)
    return [f"{a}->{b}" for a, b in wires if (b, a) not in wires]


def _mismatched(network: Network) -> list[str]:
    wires = _wires(network)
    return [
        f"{a}<->{b}" for (a, b), ids in wires.items() if a.casefold() < b.casefold() and wires.get((b, a), ids) != ids
    ]


_INVENTORY = [
    Rule(
        "mpls_ldp_present_bool",
        "text",
        "{host} 장비에 명시적으로 지정된 MPLS LDP Router-ID는 무엇입니까?",
        lambda d: f"Router-ID: {d.ldp_router_id}" if d.ldp_router_id else NOT_SET,
        "'Router-ID: X.X.X.X' 또는 '미설정'",
    ),
    Rule(
        "mpls_ldp_enabled_bool",
        "boolean",
        "{host} 장비에 MPLS LDP를 쓰도록 설정된 인터페이스가 있습니까?",
        lambda d: bool(d.ldp_interfaces),
    ),
    *listed_and_counted(
        "mpls_interface_list",
        "mpls_interface_count",
        "{host} 장비에서 MPLS LDP를 쓰도록 설정된 인터페이스(OSPF autoconfig 포함, Loopback 제외)",
        lambda d: [name for name in d.ldp_interfaces if not name.startswith("Loopback")],
    ),
    *listed_and_counted(
        "l2vpn_pw_id_set",
        "l2vpn_pw_id_count",
        "{host} 장비의 서로 다른 L2VPN pseudowire ID",
        lambda d: [wire.id for wire in d.pseudowires],
    ),
    Rule(
        "l2vpn_peer_list",
        "set",
        "{host} 장비의 L2VPN pseudowire가 향하는 피어 주소 목록을 알려주세요.",
        lambda d: [wire.peer for wire in d.pseudowires],
    ),
]
_CONSISTENCY = [
    *listed_and_counted(
        "l2vpn_pairs",
        "l2vpn_pair_count",
        "주어진 장비 중 한쪽이라도 상대에게 pseudowire를 설정한 장비 쌍",
        _pairs,
        BOTH_WAYS,
    ),
    *listed_and_counted(
        "l2vpn_unidirectional_pairs",
        "l2vpn_unidirectional_count",
        "주어진 장비 중 한쪽만 상대에게 pseudowire를 설정한 장비 쌍",
        _one_way,
        "'설정한 장비->상대 장비'",
    ),
    *listed_and_counted(
        "l2vpn_pwid_mismatch_pairs",
        "l2vpn_mismatch_count",
        "서로에게 pseudowire를 설정했지만 그 ID가 서로 다른 장비 쌍",
        _mismatched,
        BOTH_WAYS,
    ),
]

SECTIONS = [
    Section("Services_Inventory", 1, each_device, _INVENTORY),
    Section("L2VPN_Consistency", 3, whole, _CONSISTENCY),
]
