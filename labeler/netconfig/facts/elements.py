"""Small readers of the XML that IOS and IOS XR have in common. Tags come without their namespaces."""

import re
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv4Interface
from xml.etree.ElementTree import Element

from labeler.netconfig.facts.device import OTHER_METHOD

# Megabits a second, by the type of an interface.
_SPEEDS = {
    "Ethernet": 10,
    "FastEthernet": 100,
    "GigabitEthernet": 1000,
    "TenGigabitEthernet": 10_000,
    "TenGigE": 10_000,
    "HundredGigE": 100_000,
}
# Interfaces that are no more than an address on a wire.
PLAIN_TYPES = {*_SPEEDS, "Loopback", "MgmtEth"}
OSPF_TERMS = ("network", "hello-interval", "dead-interval")


def text(element: Element, *paths: str) -> str | None:
    """At the first of the paths that has any."""
    return next(iter(texts(element, *paths)), None)


def texts(element: Element, *paths: str) -> list[str]:
    values = ((found.text or "").strip() for path in paths for found in element.iterfind(path))
    return list(dict.fromkeys(filter(None, values)))


def needed(element: Element, *paths: str) -> str:
    if (value := text(element, *paths)) is None:
        raise ValueError(f"a <{element.tag}> has no <{paths[0]}>")
    return value


def has(element: Element, *paths: str) -> bool:
    """A command is an empty element, or one that says `true`. Its `no` form says `false`."""
    return any((found.text or "").strip() != "false" for path in paths for found in element.iterfind(path))


def words(element: Element, path: str) -> list[str]:
    """Keywords may be the values of a leaf, or empty elements inside it."""
    inside = [child.tag for child in element.iterfind(f"{path}/*") if not len(child)]
    return [*" ".join(texts(element, path)).split(), *inside]


def others(element: Element, path: str, known: str) -> list[str]:
    """The tags under `path` that are not among the words of `known`."""
    return [child.tag for child in element.iterfind(f"{path}/*") if child.tag not in known.split()]


def ports(config: Element, key: str) -> Iterator[tuple[str, Element]]:
    """Each interface with its full name. Some subinterfaces stand one level deeper."""
    for child in config.iterfind("interface/*"):
        for port in child if child.tag.endswith("-subinterface") else [child]:
            yield port.tag + needed(port, key), port


def named_interface(element: Element, path: str) -> str | None:
    """From either <Loopback>0</Loopback> or the text Loopback0."""
    inner = element.find(f"{path}/*")
    return text(element, path) if inner is None else inner.tag + (inner.text or "").strip()


def address(ip: str, mask: str | None) -> str:
    return IPv4Interface(f"{ip}/{mask.lstrip('/')}" if mask else ip).with_netmask


def area_number(area: str) -> str:
    """Area 0.0.0.1 is area 1."""
    return str(int(IPv4Address(area)) if "." in area else int(area))


def as_number(number: str) -> int:
    """AS 1.10 is AS 65546."""
    high, _, low = number.rpartition(".")
    return int(high or 0) * 2**16 + int(low)


def ospf_cost(name: str, port: Element | None, given: str | None, process: Element) -> int | None:
    if given:
        return max(1, int(given))
    if name.startswith("Loopback"):
        return 1
    speed = _SPEEDS.get(re.sub(r"\d.*", "", name))
    if speed is None or port is None or has(port, "bandwidth") or text(port, "speed") not in (None, "auto"):
        return None
    return min(65535, max(1, int(text(process, "auto-cost/reference-bandwidth") or 100) // speed))


def ospf_terms(*levels: Element) -> list[str]:
    """`levels` go from the interface outwards, and the innermost setting counts."""
    found = ((term, next(filter(None, (words(level, term) for level in levels)), None)) for term in OSPF_TERMS)
    return [" ".join([term, *value]) for term, value in found if value]


def aaa_method(config: Element) -> str:
    """The first method of the default login list, or else of all lists. A server group stands for its protocol."""
    methods = {"local": "Local", "local-case": "Local", "tacacs+": "TACACS+", "radius": "RADIUS"}
    for protocol, method in (("tacacs", "TACACS+"), ("radius", "RADIUS")):
        groups = (group for group in config.iterfind("aaa/group/server/*") if group.tag.startswith(protocol))
        methods |= {name: method for group in groups for name in texts(group, "name")}
    logins = config.findall("aaa/authentication/login")
    firsts = set()
    for login in [login for login in logins if text(login, "name") == "default"] or logins:
        leaves = (leaf for part in login if part.tag != "name" for leaf in part.iter() if not len(leaf))
        firsts.add(methods.get(next(((leaf.text or "").strip() or leaf.tag for leaf in leaves), ""), OTHER_METHOD))
    return OTHER_METHOD if len(firsts) > 1 else next(iter(firsts), "Local")
