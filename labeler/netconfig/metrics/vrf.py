"""VRFs and their route targets."""

from collections.abc import Callable, Iterator
from random import Random

from labeler.netconfig.facts.device import DEFAULT_VRF, Device, Vrf
from labeler.netconfig.metrics.rule import (
    Case,
    Network,
    Rule,
    Section,
    each_device,
    each_value,
    listed_and_counted,
    whole,
)


def _each_vrf(network: Network, _: Random) -> Iterator[Case]:
    for device in network.devices:
        for vrf in device.vrfs:
            yield Case({"type": "DEVICE_VRF", "host": device.name, "vrf": vrf.name}, (device, vrf), [device])


def _bound(device: Device, vrf: Vrf) -> list[str]:
    return [port.name for port in device.interfaces if port.vrf == vrf.name]


def _targets(way: str, targets: Callable[[Vrf], list[str]]) -> list[Rule]:
    return [
        Rule(
            f"rt_{way}_count",
            "numeric",
            f"{{host}} 장비의 VRF마다 서로 다른 {way} route-target을 세어 더하면 몇 개입니까?",
            lambda d: sum(len(targets(vrf)) for vrf in d.vrfs),
        ),
        Rule(
            f"rt_{way}_list",
            "set",
            f"{{host}} 장비의 VRF들이 {way}하는 route-target 목록을 알려주세요.",
            lambda d: [target for vrf in d.vrfs for target in targets(vrf)],
        ),
    ]


def _faulty(stem: str, what: str, test: Callable[[Device, Vrf], object]) -> list[Rule]:
    return listed_and_counted(
        f"{stem}_pairs",
        f"{stem}_count",
        f"장비별로 보아 {what} VRF",
        lambda n: [f"{device.name}/{vrf.name}" for device in n.devices for vrf in device.vrfs if test(device, vrf)],
        "'장비/VRF'",
    )


def _never_exported(network: Network) -> set[str]:
    vrfs = [vrf for device in network.devices for vrf in device.vrfs]
    return {target for vrf in vrfs for target in vrf.imports} - {target for vrf in vrfs for target in vrf.exports}


_INVENTORY = [
    *listed_and_counted("vrf_names_set", "vrf_count", "{host} 장비에 정의된 VRF", lambda d: [v.name for v in d.vrfs]),
    Rule(
        "vrf_rd_map",
        "map",
        "{host} 장비의 VRF마다 RD(Route Distinguisher)를 알려주세요. RD가 없는 VRF는 값을 비워 두세요.",
        lambda d: {vrf.name: vrf.rd or "" for vrf in d.vrfs},
    ),
    *_targets("import", lambda vrf: vrf.imports),
    *_targets("export", lambda vrf: vrf.exports),
]
_OF_A_DEVICE = [
    Rule(
        "vrf_interface_bind_count",
        "numeric",
        "{host} 장비에서 default가 아닌 VRF에 바인딩된 인터페이스는 몇 개입니까?",
        lambda d: sum(port.vrf != DEFAULT_VRF for port in d.interfaces),
    ),
    Rule(
        "vrf_rt_list_per_device",
        "set",
        "{host} 장비의 VRF들이 import하거나 export하는 route-target을 중복 없이 알려주세요.",
        lambda d: [target for vrf in d.vrfs for target in vrf.imports + vrf.exports],
    ),
]
_OF_A_VRF = listed_and_counted(
    "vrf_interface_list", "vrf_interface_bind_count", "{host} 장비에서 VRF {vrf}에 바인딩된 인터페이스", _bound
)
_OF_A_NAME = listed_and_counted(
    "vrf_membership",
    "vrf_device_count",
    "VRF {vrf} 정의가 있는 장비",
    lambda n, name: n.names(lambda d: any(vrf.name == name for vrf in d.vrfs)),
)
_NETWORK = [
    *_faulty("vrf_without_rt", "route-target이 하나도 없는", lambda _, vrf: not (vrf.imports or vrf.exports)),
    *_faulty("vrf_without_rd", "RD가 없는", lambda _, vrf: not vrf.rd),
    *_faulty("vrf_without_interface", "바인딩된 인터페이스가 없는", lambda device, vrf: not _bound(device, vrf)),
    Rule("rt_never_exported_list", "set", "import만 되고 어느 장비도 export하지 않는 route-target은?", _never_exported),
]

SECTIONS = [
    Section("Services_Inventory", 1, each_device, _INVENTORY),
    Section("VRF_Consistency", 3, each_device, _OF_A_DEVICE),
    Section("VRF_Consistency", 3, _each_vrf, _OF_A_VRF),
    Section("VRF_Consistency", 3, each_value("VRF", "vrf", lambda d: [vrf.name for vrf in d.vrfs]), _OF_A_NAME),
    Section("VRF_Consistency", 3, whole, _NETWORK),
]
