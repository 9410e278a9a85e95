"""A device's name, users, services and static routes."""

from collections.abc import Callable

from labeler.netconfig.facts.device import DEFAULT_VRF, Device, parsed
from labeler.netconfig.forwarding import Unknown, ports_of
from labeler.netconfig.metrics.rule import Rule, Section, each_device, listed_and_counted, whole


def switch(metric: str, command: str, name: str) -> Rule:
    """It asks what the file says, since defaults differ by release. A system with no such command is not asked."""

    def answer(device: Device) -> bool:
        if name not in device.switches:
            raise Unknown
        return device.switches[name]

    return Rule(metric, "boolean", f"{{host}} 장비의 설정 파일에 {command} 설정이 켜져 있습니까?", answer)


def _value(metric: str, what: str, answer: Callable[[Device], str | None]) -> Rule:
    return Rule(metric, "text", f"{{host}} 장비에 설정된 {what} 값은 무엇입니까?", answer)


def _severity(place: str) -> Rule:
    return _value(f"logging_{place}_severity_text", f"logging {place}의 severity", lambda d: d.logging.get(place))


def _communities(device: Device) -> list[str]:
    if device.has_snmp_community:  # They are secrets.
        raise Unknown
    return []


def _static_prefixes(device: Device) -> set[str]:
    return {route.prefix for route in device.static_routes if route.vrf == DEFAULT_VRF}


def _configured_prefixes(device: Device) -> set[str]:
    ports = [port.interface for port in ports_of([device]) if port.interface.is_routed]
    return {str(parsed(address).network) for port in ports for address in port.addresses} | _static_prefixes(device)


def _default_next_hops(device: Device) -> list[str]:
    routes = [route for route in device.static_routes if (route.prefix, route.vrf) == ("0.0.0.0/0", DEFAULT_VRF)]
    return [hop for route in routes if (hop := route.next_hop or route.interface)]


_SYSTEM = [
    Rule(
        "system_hostname_text",
        "text",
        "{host} 장비의 호스트네임은 무엇입니까? hostname 설정이 없으면 장비 이름으로 답하세요.",
        lambda d: d.hostname or d.name,
    ),
    _value("system_mgmt_address_text", "관리 주소(device의 address)", lambda d: d.address),
    _value("system_version_text", "운영체제 버전(version)", lambda d: d.version),
    _value("system_timezone_text", "시간대 이름(zone)", lambda d: d.timezone),
    _value("system_domain_name_text", "도메인 이름", lambda d: d.domain),
    _value("system_config_register_text", "config-register", lambda d: d.config_register),
    *listed_and_counted("system_user_list", "system_user_count", "{host} 장비의 로컬 사용자", lambda d: d.users),
    *listed_and_counted("ntp_server_list", "ntp_server_count", "{host} 장비의 NTP 서버", lambda d: d.ntp_servers),
    *listed_and_counted("dns_server_list", "dns_server_count", "{host} 장비의 DNS 서버", lambda d: d.name_servers),
    *listed_and_counted(
        "syslog_server_list", "syslog_server_count", "{host} 장비의 Syslog 서버", lambda d: d.syslog_servers
    ),
    Rule("snmp_community_list", "set", "{host} 장비에는 어떤 SNMP 커뮤니티가 설정되어 있습니까?", _communities),
    *map(_severity, ("buffered", "console", "monitor")),
    switch("ip_cef_enabled_bool", "ip cef", "cef"),
    switch("ip_forward_protocol_nd_bool", "ip forward-protocol nd", "forward_protocol_nd"),
    Rule(
        "routing_table_entry_count",
        "numeric",
        "{host} 장비의 전역 라우팅 테이블에 설정으로 정해지는 prefix는 몇 개입니까? "
        "자신도 부모도 shutdown이 아닌 인터페이스의 서브넷과 static 경로만 세고, 동적 경로와 local 경로는 뺍니다.",
        lambda d: len(_configured_prefixes(d)),
    ),
]
_ROUTING = [
    *listed_and_counted(
        "static_route_list",
        "static_route_count",
        "{host} 장비의 static 경로(VRF 제외)가 가리키는 목적지 prefix",
        _static_prefixes,
        "'주소/길이'",
    ),
    Rule(
        "default_route_next_hop_list",
        "set",
        "{host} 장비의 static 기본 경로(VRF 제외)의 next hop은?",
        _default_next_hops,
    ),
]
_POLICY = [
    *listed_and_counted(
        "ntp_missing_devices",
        "ntp_missing_count",
        "NTP 서버가 없는 장비",
        lambda n: n.names(lambda d: not d.ntp_servers),
    ),
    *listed_and_counted(
        "syslog_missing_devices",
        "syslog_missing_count",
        "Syslog 서버가 없는 장비",
        lambda n: n.names(lambda d: not d.syslog_servers),
    ),
]

SECTIONS = [
    Section("System_Inventory", 1, each_device, _SYSTEM),
    Section("Routing_Inventory", 1, each_device, _ROUTING),
    Section("Security_Policy", 2, whole, _POLICY),
]
