"""Commands to type. Each question pins down the spelling, since the score is an exact match."""

from collections.abc import Iterator
from itertools import permutations
from random import Random

from labeler.netconfig.facts.device import Device
from labeler.netconfig.metrics.rule import Case, Network, Rule, Section, each_device, shuffled

# The question names the account, so it need not be one of the device's own.
_USER = "admin"
_SSH = "OpenSSH 명령 한 줄. 장비는 관리 주소(device의 address)로 쓰고, 포트는 22가 아닐 때만 씁니다"


def _logins(network: Network, _: Random) -> Iterator[Case]:
    for device in network.devices:
        if device.address:
            yield Case({"type": "DEVICE", "host": device.name, "user": _USER}, (device,), [device])


def _jumps(network: Network, chance: Random) -> Iterator[Case]:
    for jump, last in shuffled(permutations([device for device in network.devices if device.address], 2), chance):
        ends = {"destination_host": last.address, "jump_host": jump.address, "hosts": [jump.name, last.name]}
        yield Case({"type": "DEVICE", "host": last.name, **ends, "user": _USER}, (jump, last), [jump, last])


def _login(device: Device) -> str:
    return f"{'' if device.port == '22' else f'-p {device.port} '}{_USER}@{device.address}"


def _jump(jump: Device, last: Device) -> str:
    return f"ssh -J {_USER}@{jump.address}{'' if jump.port == '22' else f':{jump.port}'} {_login(last)}"


def _show(name: str, what: str, ios: str, xr: str) -> Rule:
    return Rule(
        f"cmd_show_{name}",
        "text",
        f"{{host}} 장비에서 {what} 보는 명령어는 무엇입니까?",
        lambda d: f"show {ios if d.os == 'IOS' else xr}",
        "그 장비의 운영체제 고유의 명령 한 줄 (약어와 생략할 수 있는 키워드 없이)",
    )


_SHOW = [
    _show("ip_interface_brief", "인터페이스의 IPv4 주소와 상태 요약을", "ip interface brief", "ipv4 interface brief"),
    _show("ip_route", "IPv4 라우팅 테이블을", "ip route", "route"),
    _show("ip_route_ospf", "라우팅 테이블에서 OSPF로 배운 IPv4 경로만", "ip route ospf", "route ospf"),
    _show("ip_ospf_neighbor", "OSPF 이웃 목록을", "ip ospf neighbor", "ospf neighbor"),
    _show("bgp_summary", "IPv4 BGP 피어의 상태 요약을", "ip bgp summary", "bgp summary"),
]
_DIRECT = Rule(
    "cmd_ssh_direct_access",
    "text",
    "{user} 계정으로 {host} 장비에 바로 SSH 접속하는 명령어는 무엇입니까?",
    lambda d: f"ssh {_login(d)}",
    f"{_SSH}: 'ssh [-p 포트] 계정@주소'",
)
_JUMP = Rule(
    "cmd_ssh_proxy_jump",
    "text",
    "두 장비 모두 {user} 계정으로, {hosts[0]} 장비를 거쳐 {host} 장비에 SSH 접속하는 명령어는 무엇입니까?",
    _jump,
    f"{_SSH}. 거치는 장비는 -J 옵션으로 먼저 쓰고, 두 장비 모두 '계정@주소'로 씁니다",
)

SECTIONS = [
    Section("Command_Generation", 1, each_device, _SHOW),
    Section("Command_Generation", 1, _logins, [_DIRECT]),
    Section("Command_Generation", 2, _jumps, [_JUMP], sampled=True),
]
