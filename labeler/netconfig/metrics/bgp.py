"""BGP peers, and whether both ends of a session agree."""

from collections.abc import Iterator

from labeler.netconfig.facts.device import DEFAULT_VRF, Device
from labeler.netconfig.forwarding import Unknown
from labeler.netconfig.metrics.rule import (
    BOTH_WAYS,
    Network,
    Rule,
    Section,
    both_ways,
    each_device,
    each_value,
    listed_and_counted,
    whole,
)


def _remote_ases(device: Device) -> dict[str, int]:
    known = {peer.address: peer.remote_as for peer in device.bgp_neighbors if peer.remote_as is not None}
    # A peer may take its AS from a template, and two VRFs may each have a peer at one address.
    if len(known) < len(device.bgp_neighbors):
        raise Unknown
    return known


def _peers(device: Device, *, are_internal: bool) -> list[str]:
    return [address for address, remote in _remote_ases(device).items() if (remote == device.bgp_as) == are_internal]


def _unpeered(network: Network, asn: int | None) -> Iterator[tuple[Device, Device]]:
    """Each device with one of its AS that it has no neighbour statement for. None stands for every AS."""
    speakers = [device for device in network.devices if device.bgp_as and asn in (None, device.bgp_as)]
    for device in speakers:
        in_global = {peer.address for peer in device.bgp_neighbors if peer.vrf == DEFAULT_VRF}
        addresses = in_global.intersection(_peers(device, are_internal=True))
        peered = {device.name, *(owner.name for address in addresses for owner in network.owners(address))}
        yield from ((device, other) for other in speakers if other.bgp_as == device.bgp_as and other.name not in peered)


def _missing_pairs(network: Network, asn: int | None = None) -> list[str]:
    return [both_ways(*pair) for pair in _unpeered(network, asn)]


def _under_peered(network: Network, asn: int | None = None) -> list[str]:
    return [device.name for device, _ in _unpeered(network, asn)]


def _wrong_remote_as(network: Network) -> Iterator[str]:
    owners: dict[str, list[Device]] = {}
    for device in network.devices:
        for ip in {ip for port in device.interfaces for ip in port.ips}:
            owners.setdefault(ip, []).append(device)
    for device in network.devices:
        for address, remote in _remote_ases(device).items():
            if len(found := owners.get(address, [])) > 1:
                raise Unknown
            yield from (f"{device.name}->{other.name}" for other in found if other.bgp_as not in (None, remote))


def _mesh(where: str) -> list[Rule]:
    return [
        Rule(
            "ibgp_fullmesh_ok",
            "boolean",
            f"{where} iBGP는 full mesh입니까? 서로를 피어로 설정하지 않은 장비 쌍이 하나도 없으면 true입니다.",
            lambda *given: not _missing_pairs(*given),
        ),
        *listed_and_counted(
            "ibgp_missing_pairs",
            "ibgp_missing_pairs_count",
            f"{where} 한쪽이라도 상대를 iBGP 피어로 설정하지 않은 장비 쌍",
            _missing_pairs,
            BOTH_WAYS,
        ),
        *listed_and_counted(
            "ibgp_under_peered_devices",
            "ibgp_under_peered_count",
            f"{where} 자신의 iBGP 피어 설정에 같은 AS의 다른 장비를 빠뜨린 장비",
            _under_peered,
        ),
    ]


_INVENTORY = [
    Rule(
        "bgp_local_as_numeric",
        "numeric",
        "{host} 장비의 BGP AS 번호는 무엇입니까? BGP 설정이 없으면 0으로 답하세요.",
        lambda d: d.bgp_as or 0,
    ),
    Rule("bgp_router_id_text", "text", "{host} 장비에 지정된 BGP router-id는 무엇입니까?", lambda d: d.bgp_router_id),
    Rule(
        "bgp_neighbor_count",
        "numeric",
        "{host} 장비에 설정된 BGP 피어는 VRF의 피어까지 몇 개입니까?",
        lambda d: len(d.bgp_neighbors),
    ),
    Rule(
        "bgp_neighbor_list",
        "set",
        "{host} 장비에 설정된 BGP 피어(VRF 포함)의 주소 목록을 알려주세요.",
        lambda d: [peer.address for peer in d.bgp_neighbors],
    ),
    Rule(
        "bgp_neighbor_as_map", "map", "{host} 장비의 BGP 피어(VRF 포함) 주소마다 remote AS를 알려주세요.", _remote_ases
    ),
    *listed_and_counted(
        "neighbor_list_ibgp",
        "ibgp_neighbor_count",
        "{host} 장비의 iBGP 피어(VRF 포함) 주소",
        lambda d: _peers(d, are_internal=True),
    ),
    *listed_and_counted(
        "neighbor_list_ebgp",
        "ebgp_neighbor_count",
        "{host} 장비의 eBGP 피어(VRF 포함) 주소",
        lambda d: _peers(d, are_internal=False),
    ),
]
_SESSIONS = [
    *listed_and_counted(
        "bgp_enabled_devices", "bgp_enabled_count", "BGP가 설정된 장비", lambda n: n.names(lambda d: d.bgp_as)
    ),
    *listed_and_counted(
        "bgp_remote_as_mismatch_pairs",
        "bgp_remote_as_mismatch_count",
        "피어에 적은 remote AS가 그 피어 장비의 BGP AS와 다른 경우(설정한 장비와 피어 장비의 쌍)",
        _wrong_remote_as,
        "'설정한 장비->피어 장비'",
    ),
]

SECTIONS = [
    Section("Routing_Inventory", 1, each_device, _INVENTORY),
    Section(
        "BGP_Consistency",
        3,
        each_value("AS", "asn", lambda d: [d.bgp_as] if d.bgp_as else []),
        _mesh("AS {asn} 안에서"),
    ),
    Section("BGP_Consistency", 3, whole, [*_mesh("각 AS 안에서"), *_SESSIONS]),
]
