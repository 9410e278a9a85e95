"""What a rule is, and the scopes that it can be asked of."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from random import Random
from typing import Any, NamedTuple, TypeVar

from labeler.netconfig.answers import AnswerType
from labeler.netconfig.facts.device import DEFAULT_VRF, Device
from labeler.netconfig.forwarding import Forwarding, ports_of

Item = TypeVar("Item")

# The publisher's words for a text answer that is empty.
NOT_SET, NOTHING = "미설정", "정보없음"


@dataclass
class Network:
    devices: list[Device]

    @cached_property
    def forwarding(self) -> Forwarding:
        return Forwarding(self.devices, ports_of(self.devices))

    @cached_property
    def _owners(self) -> dict[str, list[Device]]:
        owners = defaultdict(list)
        for device in self.devices:
            for ip in {ip for port in device.interfaces if port.vrf == DEFAULT_VRF for ip in port.ips}:
                owners[ip].append(device)
        return owners

    def owners(self, ip: str) -> list[Device]:
        """Outside VRFs."""
        return self._owners.get(ip, [])

    def names(self, test: Callable[[Device], object]) -> list[str]:
        return [device.name for device in self.devices if test(device)]


class Case(NamedTuple):
    """`scope` fills in the question, `arguments` go to the answer, and `devices` are those whose files settle it."""

    scope: dict[str, Any]
    arguments: tuple[Any, ...]
    devices: Sequence[Device]


class Rule(NamedTuple):
    """`answer` may raise Unknown. `form` takes the place of the answer type's format hint."""

    metric: str
    kind: AnswerType
    question: str
    answer: Callable[..., Any]
    form: str | None = None


class Section(NamedTuple):
    """Of a `sampled` one, only the first cases that have an answer are asked, so they come in random order."""

    category: str
    level: int
    cases: Callable[[Network, Random], Iterable[Case]]
    rules: list[Rule]
    sampled: bool = False


def each_device(network: Network, _: Random) -> Iterator[Case]:
    return (Case({"type": "DEVICE", "host": device.name}, (device,), [device]) for device in network.devices)


def each_pair(network: Network, chance: Random) -> Iterator[Case]:
    for pair in shuffled(combinations(network.devices, 2), chance):
        yield Case({"type": "DEVICE_PAIR", "host1": pair[0].name, "host2": pair[1].name}, pair, pair)


def whole(network: Network, _: Random) -> Iterator[Case]:
    yield Case({"type": "GLOBAL"}, (network,), network.devices)


def each_value(
    kind: str, key: str, values: Callable[[Device], Iterable[Any]]
) -> Callable[[Network, Random], Iterator[Case]]:
    """One case over the whole network for each AS, area or VRF name that it has."""

    def cases(network: Network, _: Random) -> Iterator[Case]:
        for value in sorted({value for device in network.devices for value in values(device)}):
            yield Case({"type": kind, key: str(value)}, (network, value), network.devices)

    return cases


def listed_and_counted(
    metric: str, count_metric: str, what: str, items: Callable[..., Iterable[str]], item_form: str | None = None
) -> list[Rule]:
    """`what` is a noun phrase. An item that is no plain name needs its form spelled out."""
    form = item_form and f"쉼표로 구분된 {item_form} 목록 (없으면 '없음')"
    return [
        Rule(metric, "set", f"{what} 목록을 알려주세요.", items, form),
        Rule(count_metric, "numeric", f"{what}의 수는 얼마입니까?", lambda *given: len(set(items(*given)))),
    ]


BOTH_WAYS = "'A<->B'(이름은 사전순)"


def both_ways(one: Device, other: Device) -> str:
    return "<->".join(sorted([one.name, other.name], key=str.casefold))


def shuffled(items: Iterable[Item], chance: Random) -> list[Item]:
    chance.shuffle(listed := list(items))
    return listed
