"""Two devices side by side, and figures over all of them."""

from collections import Counter
from collections.abc import Callable

from labeler.netconfig.facts.device import Device
from labeler.netconfig.forwarding import Unknown
from labeler.netconfig.metrics.rule import NOTHING, Network, Rule, Section, each_pair, whole

Count = Callable[[Device], int]

_COUNTS: dict[str, tuple[str, Count]] = {
    "interface": ("인터페이스", lambda d: len(d.interfaces)),
    "bgp_neighbor": ("BGP 피어(VRF 포함)", lambda d: len(d.bgp_neighbors)),
    "vrf": ("VRF", lambda d: len(d.vrfs)),
    "user": ("로컬 사용자", lambda d: len(d.users)),
}


def _counts(stem: str, what: str, count: Count) -> Rule:
    return Rule(
        f"compare_{stem}_count",
        "text",
        f"{{host1}}, {{host2}} 두 장비의 {what} 수와 그 차이를 알려주세요.",
        lambda a, b: f"{a.name}: {count(a)}개, {b.name}: {count(b)}개, 차이: {abs(count(a) - count(b))}개",
        "'{host1}: N개, {host2}: M개, 차이: K개'",
    )


def _values(metric: str, what: str, label: str, value: Callable[[Device], object]) -> Rule:
    return Rule(
        metric,
        "text",
        f"{{host1}}, {{host2}} 두 장비의 {what} 각각 알려주세요.",
        lambda *pair: ", ".join(f"{device.name}: {label} {value(device) or '없음'}" for device in pair),
        f"'{{host1}}: {label} X, {{host2}}: {label} Y' (없는 쪽은 '{label} 없음')",
    )


def _extreme(pick: Callable[[list[int]], int], stem: str, what: str, count: Count) -> Rule:
    def answer(network: Network) -> str:
        if not any(counts := list(map(count, network.devices))):
            raise Unknown
        best = pick(counts)
        return f"{network.devices[counts.index(best)].name}: {best}개"

    most = "많은" if pick is max else "적은"
    question = f"{what} 수가 가장 {most} 장비와 그 수를 알려주세요. 여럿이면 이름이 사전순으로 처음인 장비로 답하세요."
    return Rule(f"{pick.__name__}_{stem}_device", "text", question, answer, "'장비: N개'")


def _over_all(metric: str, question: str, form: str, value: Callable[[Device], object]) -> Rule:
    """`form` has a place for the value, and devices that have none are left out."""
    return Rule(
        metric,
        "text",
        question,
        lambda n: ", ".join(f"{d.name}: {form.format(value(d))}" for d in n.devices if value(d)) or NOTHING,
        f"이름의 사전순으로 '장비1: {form.format('N')}, 장비2: {form.format('M')}' (하나도 없으면 '{NOTHING}')",
    )


def _as_distribution(network: Network) -> str:
    counts = Counter(device.bgp_as for device in network.devices if device.bgp_as)
    return ", ".join(f"AS {asn}: {counts[asn]}대" for asn in sorted(counts)) or NOTHING


_PAIRS = [
    *(_counts(stem, *how) for stem, how in _COUNTS.items()),
    _values("compare_bgp_as", "BGP AS 번호를", "AS", lambda d: d.bgp_as),
    _values(
        "compare_ospf_areas", "OSPF Area 번호(10진수, 작은 것부터 쉼표로 구분)를", "Area", lambda d: ", ".join(d.areas)
    ),
]
_NETWORK = [
    *(_extreme(pick, stem, *how) for stem, how in _COUNTS.items() for pick in (max, min)),
    _over_all("all_devices_same_as", "BGP가 설정된 장비마다 AS 번호를 알려주세요.", "AS {}", lambda d: d.bgp_as),
    _over_all("vrf_usage_statistics", "VRF가 있는 장비마다 VRF 수를 알려주세요.", "{}개", lambda d: len(d.vrfs)),
    Rule(
        "bgp_as_distribution",
        "text",
        "BGP AS마다 장비가 몇 대인지 알려주세요.",
        _as_distribution,
        f"작은 번호부터 'AS X: N대, AS Y: M대' (하나도 없으면 '{NOTHING}')",
    ),
]

SECTIONS = [
    Section("Comparison_Analysis", 3, each_pair, _PAIRS, sampled=True),
    Section("Comparison_Analysis", 3, whole, _NETWORK),
]
