"""`labeler generate netconfig`, on the sample lab. The right answers were worked out from its XML, by reasoning.

CE1 ── PE1 ── P1 ── PE2 ── CE2      OSPF costs are 1, but 10 from PE1 to P2 and from PE2 to P1.
        └──── P2 ────┘              The CEs have default routes. P2 discards what is for CE2.
"""

import csv
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from labeler.netconfig.dataset import make_questions
from labeler.netconfig.facts.reading import read_devices
from labeler.netconfig.metrics import SECTIONS
from tests.workspace import ROOT, contents

LAB = ROOT / "configs/samples/netconfig/lab"
GI = "GigabitEthernet"
NOT_ASKED = object()

OF_A_DEVICE = {
    "system_hostname_text": {"CE1": "shop-north", "PE1": "PE1"},
    "system_version_text": {"CE2": "12.4", "PE1": None},
    "system_timezone_text": {"CE1": "KST", "CE2": None},
    "system_user_list": {"CE1": ["field", "noc"], "PE1": ["noc"]},
    "system_user_count": {"CE1": 2},
    "ntp_server_list": {"P1": ["10.8.0.1"], "CE1": []},
    "syslog_server_list": {"PE2": ["10.8.0.2"]},
    "snmp_community_list": {"P1": NOT_ASKED, "P2": []},
    "logging_buffered_severity_text": {"PE2": "warnings"},
    "routing_table_entry_count": {"CE1": 2, "PE2": 5, "PE1": 4},
    "static_route_list": {"P2": ["198.51.100.2/32"]},
    "default_route_next_hop_list": {"CE1": ["192.0.2.1"], "PE2": []},
    "ssh_present_bool": {"CE2": "비활성화", "CE1": "SSHv2", "PE1": "SSHv2"},
    "aaa_present_bool": {"PE2": "TACACS+", "P1": "미설정"},
    "vty_login_mode_text": {"CE2": "local", "PE1": None},
    "vty_transport_input_text": {"CE2": "telnet"},
    "http_server_enabled_bool": {"CE1": False, "CE2": True, "PE1": NOT_ASKED},
    "interface_count": {"PE1": 6, "PE2": 7},
    "subinterface_list": {"PE1": [f"{GI}0/0/0/3.10", f"{GI}0/0/0/4.1"], "PE2": [f"{GI}0/3.20"]},
    "interface_status_map": {"CE1": {f"{GI}0/0": "up", f"{GI}0/1": "down"}},
    "interface_ip_map": {"CE1": {f"{GI}0/0": "192.0.2.2/255.255.255.252", f"{GI}0/1": "10.9.9.1/255.255.255.0"}},
    "interface_vlan_set": {"PE1": ["10"], "PE2": ["20"]},
    "bgp_local_as_numeric": {"PE1": 65000, "P2": 0},
    "bgp_neighbor_count": {"PE1": 3, "P1": 1},
    "neighbor_list_ibgp": {"PE1": ["10.255.0.11", "10.255.0.2"]},
    "neighbor_list_ebgp": {"PE1": ["172.16.1.2"], "PE2": []},
    "ospf_process_ids_set": {"PE1": ["CORE"], "P2": ["7"], "CE1": []},
    "ospf_area_set": {"P2": ["0"], "P1": ["0"]},
    "ospf_area0_if_list": {"P2": [f"{GI}0/0", f"{GI}0/1", "Loopback0"]},
    "ospf_area0_if_count": {"PE1": 4, "PE2": 4},
    "vrf_rd_map": {"PE1": {"RED": "65000:11"}, "PE2": {"RED": "65000:12", "BLUE": ""}},
    "rt_import_count": {"PE1": 1, "PE2": 2},
    "rt_export_count": {"PE2": 1},
    "vrf_rt_list_per_device": {"PE2": ["65000:1", "65000:9"]},
    "mpls_ldp_present_bool": {"P1": "Router-ID: 10.255.0.11", "P2": "미설정"},
    "mpls_interface_list": {"P2": [f"{GI}0/0", f"{GI}0/1"], "PE1": [f"{GI}0/0/0/0", f"{GI}0/0/0/1"], "CE1": []},
    "l2vpn_pw_id_set": {"PE1": ["100"], "PE2": ["101", "200"]},
    "cmd_ssh_direct_access": {"CE2": "ssh -p 2222 admin@198.51.100.2"},
    "cmd_show_ip_ospf_neighbor": {"P1": "show ip ospf neighbor", "PE1": "show ospf neighbor"},
}
OF_THE_NETWORK = {
    "ssh_missing_devices": ["CE2"],
    "ssh_all_enabled_bool": False,
    "aaa_enabled_devices": ["PE2"],
    "aaa_missing_count": 5,
    "ntp_missing_devices": ["CE1", "CE2", "PE1"],
    "ip_conflict_check": ["10.9.9.1"],
    "ibgp_fullmesh_ok": False,
    "ibgp_missing_pairs": ["P1<->PE2"],
    "ibgp_under_peered_devices": ["P1"],
    "bgp_remote_as_mismatch_pairs": [],
    "ospf_area_mismatch_pairs": [],
    "vrf_without_rt_pairs": ["PE2/BLUE"],
    "vrf_without_rd_pairs": ["PE2/BLUE"],
    "vrf_without_interface_pairs": ["PE2/BLUE"],
    "rt_never_exported_list": ["65000:9"],
    "l2vpn_pairs": ["P1<->PE2", "PE1<->PE2"],
    "l2vpn_unidirectional_pairs": ["PE2->P1"],
    "l2vpn_pwid_mismatch_pairs": ["PE1<->PE2"],
    "all_devices_same_as": "P1: AS 65000, PE1: AS 65000, PE2: AS 65000",
    "vrf_usage_statistics": "PE1: 1개, PE2: 2개",
    "bgp_as_distribution": "AS 65000: 3대",
    "max_interface_device": "PE2: 7개",
    "min_interface_device": "CE1: 2개",
    "loop_detection": "발견: CE2 → PE2 → CE2",
}
ACROSS = {"src": "CE1", "dst": "CE2"}
CASES = [
    *((metric, {"host": host}, right) for metric, each in OF_A_DEVICE.items() for host, right in each.items()),
    *((metric, {"type": "GLOBAL"}, right) for metric, right in OF_THE_NETWORK.items()),
    ("ibgp_missing_pairs", {"asn": "65000"}, ["P1<->PE2"]),
    ("ospf_area_membership", {"area": "0"}, ["P1", "P2", "PE1", "PE2"]),
    ("vrf_interface_bind_count", {"host": "PE2", "type": "DEVICE"}, 1),
    ("vrf_interface_bind_count", {"host": "PE2", "vrf": "BLUE"}, 0),
    ("compare_interface_count", {"host1": "CE1", "host2": "PE2"}, "CE1: 2개, PE2: 7개, 차이: 5개"),
    ("compare_bgp_as", {"host1": "P1", "host2": "P2"}, "P1: AS 65000, P2: AS 없음"),
    ("compare_ospf_areas", {"host1": "CE2", "host2": "P2"}, "CE2: Area 없음, P2: Area 0"),
    ("cmd_ssh_proxy_jump", {"hosts": ["CE2", "CE1"]}, "ssh -J admin@198.51.100.2:2222 admin@192.0.2.2"),
    ("traceroute_path", ACROSS, "CE1 → PE1 → P1 → PE2 → CE2"),
    ("traceroute_path", {"src": "P1", "dst": "P2"}, "P1 → PE2 → P2"),
    ("traceroute_path", {"src": "P2", "dst": "CE2"}, NOT_ASKED),
    ("bounded_path_length", ACROSS, 5),
    ("reachability_status", {"src": "P2", "dst": "CE2"}, "경로: 없음, 도달: 불가"),
    ("asymmetric_path_check", {"src": "PE1", "dst": "PE2"}, "비대칭 (정방향: PE1 → P1 → PE2, 역방향: PE2 → P2 → PE1)"),
    ("asymmetric_path_check", {"src": "CE1", "dst": "P1"}, "대칭 (경로: CE1 → PE1 → P1)"),
    ("k_failure_tolerance", {"src": "PE2", "dst": "P1"}, "1개 (경로1: PE2 → P2 → PE1 → P1)"),
    (
        "node_failure_impact",
        {"src": "PE1", "dst": "PE2", "node": "P1"},
        "경로 변경 (현재경로: PE1 → P1 → PE2, 대체경로: PE1 → P2 → PE2)",
    ),
    (
        "link_failure_impact",
        {"src": "CE1", "dst": "PE1", "node1": "CE1"},
        "통신 단절 (현재경로: CE1 → PE1, 대체경로 없음)",
    ),
    ("policy_compliance_check", {"waypoint": "PE1"}, True),
    ("policy_compliance_check", {"waypoint": "P1"}, False),
]


@pytest.fixture(scope="module")
def questions():
    return make_questions(read_devices(LAB), 42)


def answer(questions, metric, **scope):
    hints = ((row["evidence_hint"], row["ground_truth_raw"]) for row in questions)
    (found,) = [raw for hint, raw in hints if hint["metric"] == metric and scope.items() <= hint["scope"].items()] or [
        NOT_ASKED
    ]
    return found


def edited(folder, name, old, new):
    shutil.copytree(LAB, folder, dirs_exist_ok=True)
    text = (LAB / name).read_text()
    assert old in text
    Path(folder, name).write_text(text.replace(old, new, 1))
    return Path(folder)


def generate(ws, *flags, source=LAB, folder="out"):
    return ws.labeler("generate", "netconfig", "--input", source, "--output-dir", folder, *flags)


def dataset(folder="out"):
    return json.loads(max(Path(folder).glob("dataset_logic_only_*.json")).read_bytes())


def test_the_answers_are_what_the_xml_says(questions):
    assert [(metric, scope, answer(questions, metric, **scope)) for metric, scope, _ in CASES] == CASES


def test_every_rule_is_asked_and_a_devices_rule_of_every_device(questions):
    asked = {row["evidence_hint"]["metric"] for row in questions}
    assert asked == {rule.metric for section in SECTIONS for rule in section.rules}
    assert sum(row["id"].startswith("VRF_RD_MAP_") for row in questions) == 6
    assert [row["id"] for row in questions if re.search("[{}]", row["question"])] == []
    assert len({row["question"] for row in questions}) == len(questions)


@pytest.mark.parametrize(
    ("name", "old", "new", "metric", "right"),
    [
        ("p2.xml", "<area>0.0.0.0", "<area>0.0.0.1", "ospf_area_mismatch_pairs", ["P2<->PE1", "P2<->PE2"]),
        ("p1.xml", "<remote-as>65000", "<remote-as>1.10", "bgp_remote_as_mismatch_pairs", ["P1->PE1"]),
        ("pe2.xml", "<vcid>101", "<vcid>100", "l2vpn_pwid_mismatch_pairs", []),
        ("pe2.xml", "203.0.113.0</prefix>", "203.0.113.0</prefix><metric>255</metric>", "loop_detection", "없음"),
    ],
)
def test_an_answer_follows_an_edit(tmp_path, name, old, new, metric, right):
    assert answer(make_questions(read_devices(edited(tmp_path, name, old, new)), 42), metric) == right


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("p1.xml", "<ip><address>", "<ip><access-group><direction>in</direction></access-group><address>"),
        ("p1.xml", "<ospf><id>1</id>", "<ospf><id>1</id><redistribute><static/></redistribute>"),
        ("p1.xml", "<ospf><id>1</id>", "<eigrp/><ospf><id>1</id>"),
        ("p1.xml", "<ipv4-unicast>false", "<ipv4-unicast>true"),
        ("p2.xml", "<area>0.0.0.0", "<area>1"),
        ("pe1.xml", "<cost>10</cost>", "<hello-interval>3</hello-interval>"),
        ("ce1.xml", "<forwarding-address>192.0.2.1", "<forwarding-address>192.0.2.3"),
        ("ce1.xml", "<mask>255.255.255.252", "<mask>255.255.255.0"),
    ],
)
def test_a_path_that_the_model_cannot_be_sure_of_is_not_asked(tmp_path, name, old, new):
    questions = make_questions(read_devices(edited(tmp_path, name, old, new)), 42)
    assert answer(questions, "reachability_status", **ACROSS) is NOT_ASKED


def test_a_subinterface_is_down_if_its_parent_is(tmp_path):
    parent = f"<name>0/0</name><shutdown/></{GI}><{GI}><name>0/0.5</name>"
    questions = make_questions(read_devices(edited(tmp_path, "p1.xml", "<name>0/0</name>", parent)), 42)
    assert answer(questions, "traceroute_path", src="PE1", dst="P1") == "PE1 → P2 → PE2 → P1"
    assert answer(questions, "routing_table_entry_count", host="P1") == 2


def logins(**lists):
    each = "".join(f"<login><name>{name}</name>{methods}</login>" for name, methods in lists.items())
    groups = "<group><server><radius><name>R</name></radius><ldap><name>L</name></ldap></server></group>"
    return "aaa_present_bool", f"<aaa><new-model/>{groups}<authentication>{each}</authentication></aaa>"


@pytest.mark.parametrize(
    ("metric", "setting", "right"),
    [
        (*logins(), "Local"),
        (*logins(console="<local/>", default="<group>R</group><local/>"), "RADIUS"),
        (*logins(default="<none/>"), NOT_ASKED),
        (*logins(default="<line/><local/>"), NOT_ASKED),
        (*logins(default="<group>L</group><local/>"), NOT_ASKED),
        (*logins(console="<local/>", vty="<group>R</group>"), NOT_ASKED),
        ("logging_buffered_severity_text", "<logging><buffered>2097152</buffered></logging>", None),
        ("logging_console_severity_text", "<logging><console>errors</console></logging>", "errors"),
    ],
)
def test_a_setting_is_not_taken_for_its_neighbour(tmp_path, metric, setting, right):
    Path(tmp_path, "ce1.xml").write_text((LAB / "ce1.xml").read_text().replace("<hostname", f"{setting}<hostname", 1))
    assert answer(make_questions(read_devices(tmp_path), 42), metric) == right


def test_the_output_is_answered_and_scored_by_the_command_that_it_prints(ws):
    ran, splits = generate(ws), dataset()
    right = {row["question"]: row["ground_truth"] for row in splits["test"]}
    ws.provider(script=lambda call: json.dumps({"answer": right[call.prompt.rpartition("Question: ")[2].strip()]}))
    assert ws.labeler(*shlex.split(ran.out.splitlines()[-1])[1:]).status == 0
    score = json.loads(ws.labeler("score", "netconfig", "out/answers.jsonl", "--json").out)
    assert (score["exact_match"], score["rows"]) == (100, len(right))

    rows = [row for each in splits.values() for row in each]
    assert [round(len(each) / len(rows), 2) for each in splits.values()] == [0.7, 0.15, 0.15]
    for path in Path("out").glob("dataset*"):
        assert ws.labeler("convert", "netconfig", "--input", path).out.startswith(f"{len(rows)} valid")
    with next(Path("out").glob("*.csv")).open(encoding="utf-8-sig", newline="") as file:
        assert [(row["id"], row["ground_truth"]) for row in csv.DictReader(file)] == [
            (row["id"], row["ground_truth"]) for row in rows
        ]
    numbers = [row["ground_truth_raw"] for row in rows if row["answer_type"] == "numeric"]
    assert re.search(rf"numeric +{len(numbers)} +0 +{100 * numbers.count(0) / len(numbers):.1f}", ran.out)


def test_the_seed_decides_and_an_earlier_dataset_stays(ws):
    made = [(generate(ws, "--seed", seed), dataset())[1] for seed in (1, 1, 2)]
    assert made[0] == made[1] != made[2]
    assert len(list(Path("out").iterdir())) == 9


def test_no_secret_is_written_even_where_it_is_also_a_name(ws):
    ran = generate(ws, source=edited("xml", "ce1.xml", "shop-north", "example-ro-7"))
    everything = b"".join(contents("out").values()).decode() + ran.out + ran.err
    assert re.findall("Example-pass|example-ro", everything) == []
    rows = [row for each in dataset().values() for row in each]
    assert [answer(rows, "system_hostname_text", host=host) for host in ("CE1", "CE2")] == [NOT_ASKED, "CE2"]


def test_every_file_that_is_no_device_is_named_and_nothing_is_written(ws):
    device = (LAB / "ce1.xml").read_text()
    Path("private.txt").write_text("PRIVATE")
    bad = {
        "entity.xml": ('<!DOCTYPE a [<!ENTITY x SYSTEM "../private.txt">]><a>&x;</a>', "DOCTYPE"),
        "pom.xml": ("<project/>", "no <device>"),
        "cut.xml": (device[:500], "not well-formed"),
        "empty.xml": ("", "empty"),
        "deep.xml": ("<a>" * 200, "nested"),
        "junos.xml": (device.replace("urn:ios", "urn:junos"), "Cisco IOS"),
        "twin.xml": (device, "also in ce1.xml"),
        "weak.xml": (device.replace("<name>CE1", "<name>example-ro-7"), "also a password"),
        "typo.xml": (device.replace("10.9.9.1", "10.9.9.256"), "256"),
    }
    shutil.copytree(LAB, "xml")
    for name, (text, _) in bad.items():
        Path("xml", name).write_text(text)
    ran = generate(ws, source="xml")
    assert (ran.status, Path("out").exists(), "PRIVATE" in ran.err) == (2, False, False)
    assert [name for name, (_, reason) in bad.items() if not re.search(f"{name}: .*{reason}", ran.err)] == []


def test_a_rewording_is_kept_only_if_it_asks_the_same_and_stays_in_its_originals_split(ws):
    def reply(call):
        question = call.prompt.rpartition("Question: ")[2].strip()
        if "Second: " in call.prompt:
            return json.dumps({"same": "NTP" not in call.prompt})
        return json.dumps({"question": "혹시 " + (question.replace("CE1", "CE10") if "DNS" in question else question)})

    Path("xml").mkdir()
    shutil.copy(LAB / "ce1.xml", "xml")
    provider = ws.provider(script=reply)
    flags = "--reword", 1
    assert (generate(ws, *flags, "--dry-run", source="xml").status, list(Path("out").glob("data*"))) == (0, [])
    ran, splits = generate(ws, *flags, source="xml"), dataset()
    assert "kept, 4 asked something else, 2 lost a name." in ran.out
    pairs = [
        (row, next(other for other in rows if other["id"] == row["reworded_from"]))
        for rows in splits.values()
        for row in rows
        if "reworded_from" in row
    ]
    originals = sum(map(len, splits.values())) - len(pairs)
    assert len(pairs) == originals - 6
    for row, original in pairs:
        assert (row["question"], row["ground_truth"]) == (f"혹시 {original['question']}", original["ground_truth"])
    generate(ws, *flags, source="xml")
    assert (dataset(), len(provider.calls)) == (splits, 2 * originals)
    assert not any("shop-north" in call.prompt or "답변 형식" in call.prompt for call in provider.calls)
    assert "--reword" in generate(ws, "--dry-run").err
