"""Interfaces and their addresses."""

from collections import Counter
from collections.abc import Callable

from labeler.netconfig.facts.device import Interface
from labeler.netconfig.metrics.rule import Network, Rule, Section, each_device, listed_and_counted, whole


def _those(stem: str, what: str, test: Callable[[Interface], object]) -> list[Rule]:
    return listed_and_counted(
        f"{stem}_list",
        f"{stem}_count",
        f"{{host}} 장비에 설정된 {what}",
        lambda d: [port.name for port in d.interfaces if test(port)],
    )


def _each(metric: str, what: str, value: Callable[[Interface], str], form: str) -> Rule:
    return Rule(
        metric,
        "map",
        f"{{host}} 장비의 모든 인터페이스에 대해 {what} 알려주세요.",
        lambda d: {port.name: value(port) for port in d.interfaces},
        f"쉼표로 구분된 {form}",
    )


def _conflicts(network: Network) -> list[str]:
    uses = Counter(
        use for device in network.devices for use in {(port.vrf, ip) for port in device.interfaces for ip in port.ips}
    )
    return [ip for (_, ip), devices in uses.items() if devices > 1]


_INVENTORY = [
    *_those("interface", "인터페이스(Loopback과 서브인터페이스 포함)", lambda port: True),
    *_those("subinterface", "서브인터페이스", lambda port: "." in port.name),
    *_those("loopback_interface", "Loopback 인터페이스", lambda port: port.is_loopback),
    *_those("shutdown_interface", "shutdown 상태의 인터페이스", lambda port: not port.is_up),
    _each(
        "interface_ip_map",
        "primary IP 주소를",
        lambda port: next(iter(port.addresses), ""),
        "'인터페이스=주소/넷마스크' 목록 (예: Serial9=192.0.2.1/255.255.255.0, 주소가 없으면 Serial9=)",
    ),
    _each("vrf_bind_map", "바인딩된 VRF를", lambda port: port.vrf, "'인터페이스=VRF' 목록 (VRF가 없으면 default)"),
    *listed_and_counted(
        "interface_vlan_set",
        "interface_vlan_count",
        "{host} 장비의 인터페이스에 dot1Q로 설정된 서로 다른 VLAN ID",
        lambda d: [port.vlan for port in d.interfaces if port.vlan],
    ),
]
_STATUS = _each(
    "interface_status_map",
    "설정상의 상태를",
    lambda port: "up" if port.is_up else "down",
    "'인터페이스=up' 목록 (shutdown이면 down)",
)
_CONFLICTS = listed_and_counted(
    "ip_conflict_check", "ip_conflict_count", "같은 VRF 안에서 둘 이상의 장비가 인터페이스에 할당한 IP 주소", _conflicts
)

SECTIONS = [
    Section("Interface_Inventory", 1, each_device, _INVENTORY),
    Section("System_Inventory", 1, each_device, [_STATUS]),
    Section("Interface_Inventory", 1, whole, _CONFLICTS),
]
