"""OSPF processes and areas. An interface may join one by its own command, or by a `network` statement."""

from collections import defaultdict
from itertools import combinations

from labeler.netconfig.facts.device import Device, parsed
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


def _area_mismatches(network: Network) -> list[str]:
    subnets: dict[object, list[tuple[Device, str]]] = defaultdict(list)
    for device in network.devices:
        ports = {port.name: port for port in device.interfaces if port.is_routed and not port.is_loopback}
        for member in device.ospf_interfaces:
            if member.name in ports:
                subnets[parsed(ports[member.name].addresses[0]).network].append((device, member.area))
    pairs = (pair for ends in subnets.values() for pair in combinations(ends, 2))
    return [both_ways(a, b) for (a, area), (b, other) in pairs if area != other and a is not b]


_AREA0_LIST, _AREA0_COUNT = listed_and_counted(
    "ospf_area0_if_list",
    "ospf_area0_if_count",
    "{host} 장비에서 OSPF Area 0에 속하도록 설정된 인터페이스",
    lambda d: [member.name for member in d.ospf_interfaces if member.area == "0"],
)
_INVENTORY = [
    *listed_and_counted(
        "ospf_process_ids_set", "ospf_process_count", "{host} 장비의 OSPF 프로세스 ID", lambda d: d.ospf_processes
    ),
    *listed_and_counted(
        "ospf_area_set",
        "ospf_area_count",
        "{host} 장비의 인터페이스가 속한 OSPF Area",
        lambda d: d.areas,
        "10진수 번호",
    ),
    _AREA0_LIST,
    Rule(
        "ospf_interface_area_map",
        "map",
        "{host} 장비에서 OSPF에 속한 인터페이스마다 Area 번호를 10진수로 알려주세요.",
        lambda d: {member.name: member.area for member in d.ospf_interfaces},
    ),
    Rule(
        "ospf_router_id_text", "text", "{host} 장비에 지정된 OSPF router-id는 무엇입니까?", lambda d: d.ospf_router_id
    ),
]
_MEMBERS = listed_and_counted(
    "ospf_area_membership",
    "ospf_area_device_count",
    "OSPF Area {area}에 인터페이스가 있는 장비",
    lambda n, area: n.names(lambda d: area in d.areas),
)
_NETWORK = [
    *listed_and_counted(
        "ospf_enabled_devices",
        "ospf_enabled_count",
        "OSPF가 설정된 장비",
        lambda n: n.names(lambda d: d.ospf_processes),
    ),
    *listed_and_counted(
        "ospf_area_mismatch_pairs",
        "ospf_area_mismatch_count",
        "같은 서브넷의 인터페이스(VRF와 shutdown 제외)를 서로 다른 OSPF Area에 넣은 장비 쌍",
        _area_mismatches,
        BOTH_WAYS,
    ),
]

SECTIONS = [
    Section("Routing_Inventory", 1, each_device, _INVENTORY),
    Section("OSPF_Consistency", 2, each_device, [_AREA0_COUNT]),
    Section("OSPF_Consistency", 2, each_value("OSPF_AREA", "area", lambda d: d.areas), _MEMBERS),
    Section("OSPF_Consistency", 2, whole, _NETWORK),
]
