"""SSH, AAA and the terminal lines."""

from collections.abc import Callable

from labeler.netconfig.facts.device import OTHER_METHOD, Device
from labeler.netconfig.forwarding import Unknown
from labeler.netconfig.metrics.rule import NOT_SET, Rule, Section, each_device, listed_and_counted, whole
from labeler.netconfig.metrics.system import switch


def _of_every_line(values: list[str]) -> str | None:
    if len(set(values)) > 1:
        raise Unknown
    return next(filter(None, values), None)


def _ssh(device: Device) -> str:
    if not device.has_ssh:
        return "비활성화"
    return f"SSHv{device.ssh_version}" if device.ssh_version else "버전 미지정"


def _aaa(device: Device) -> str:
    if device.aaa_method == OTHER_METHOD:
        raise Unknown
    return device.aaa_method or NOT_SET


def _policy(name: str, what: str, test: Callable[[Device], object]) -> list[Rule]:
    return [
        *listed_and_counted(
            f"{name}_enabled_devices", f"{name}_enabled_count", f"{what} 설정이 있는 장비", lambda n: n.names(test)
        ),
        *listed_and_counted(
            f"{name}_missing_devices",
            f"{name}_missing_count",
            f"{what} 설정이 없는 장비",
            lambda n: n.names(lambda d: not test(d)),
        ),
        Rule(
            f"{name}_all_enabled_bool",
            "boolean",
            f"모든 장비에 {what} 설정이 있습니까?",
            lambda n: all(map(test, n.devices)),
        ),
    ]


# The publisher's `*_present_bool` metrics have text for answers.
_INVENTORY = [
    Rule(
        "ssh_present_bool",
        "text",
        "{host} 장비의 SSH는 어떤 상태로 설정되어 있습니까?",
        _ssh,
        "'SSHv1' / 'SSHv2' / '버전 미지정' / '비활성화'",
    ),
    Rule("ssh_version_text", "text", "{host} 장비에 지정된 SSH 버전 번호는 무엇입니까?", lambda d: d.ssh_version),
    Rule(
        "aaa_present_bool",
        "text",
        "{host} 장비의 AAA는 로그인을 먼저 어떤 방식으로 인증합니까? default 목록이 있으면 그 목록으로 답하세요.",
        _aaa,
        "'TACACS+' / 'RADIUS' / 'Local' / '미설정'(AAA 설정이 없을 때)",
    ),
    Rule(
        "vty_login_mode_text",
        "text",
        "{host} 장비의 VTY line에는 어떤 login 방식이 설정되어 있습니까?",
        lambda d: _of_every_line(d.vty_logins),
        "login 뒤에 오는 말 (login만 있으면 'line', 없으면 '정보 없음')",
    ),
    Rule(
        "vty_transport_input_text",
        "text",
        "{host} 장비의 VTY line에 설정된 transport input 값은 무엇입니까?",
        lambda d: _of_every_line(d.vty_transports),
        "파일에 적힌 순서대로 공백으로 구분 (없으면 '정보 없음')",
    ),
    Rule(
        "vty_range_text",
        "text",
        "{host} 장비에 설정된 VTY line의 번호 범위는 무엇입니까?",
        lambda d: _of_every_line(d.vty_ranges),
        "'처음 끝' (없으면 '정보 없음')",
    ),
    switch("http_server_enabled_bool", "ip http server", "http_server"),
    switch("https_server_enabled_bool", "ip http secure-server", "https_server"),
    switch("enable_secret_present_bool", "enable secret", "enable_secret"),
    switch("password_encryption_enabled_bool", "service password-encryption", "password_encryption"),
    switch("banner_present_bool", "banner", "banner"),
    *listed_and_counted("acl_names_set", "acl_count", "{host} 장비에 정의된 IPv4 ACL", lambda d: d.acls),
]
_POLICY = [*_policy("ssh", "SSH", lambda d: d.has_ssh), *_policy("aaa", "AAA", lambda d: d.aaa_method)]

SECTIONS = [Section("Security_Inventory", 1, each_device, _INVENTORY), Section("Security_Policy", 2, whole, _POLICY)]
