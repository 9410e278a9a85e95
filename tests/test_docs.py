"""The pages' commands run as they are written, and their links, flags and settings exist."""

import csv
import json
import re
import shutil
from pathlib import Path
from secrets import token_hex

import pytest
import yaml
from openpyxl import Workbook

from labelwright.settings import CONFIGS
from tests.labeler.conftest import ws  # noqa: F401
from tests.labeler.test_conversation import ANALYSIS, evaluation, is_evaluation
from tests.pages import PROGRAMS, Page, Reader
from tests.review import record
from tests.tiny_encoder import build_tiny_encoder
from tests.workspace import ROOT, read_jsonl

_PATTERNS = ("README*.md", "CHANGELOG.md", "checkpoints_jsonl/README.md", "docs/**/*.md")
PAGES = [Page(path.relative_to(ROOT).as_posix()) for pattern in _PATTERNS for path in sorted(ROOT.glob(pattern))]

# Commands that need more than a folder and a provider, each with the test that runs it.
_INSTALL = "test_install.py::test_a_real_install_runs_the_job_and_the_demo_once_its_advice_is_followed"
RUN_ELSEWHERE = {
    "labeler serve --student data/models/detector": (
        "labeler/test_service_page.py::test_the_served_detector_answers_as_the_commands_do_and_needs_no_key"
    ),
    'pip install ".[train]"': _INSTALL,
    'pip install "labelwright[train] @ git+file://localhost/path/to/clone"': _INSTALL,
    "pip wheel --no-deps . && pip install labelwright-*.whl": _INSTALL,
    "pip install torch==2.13.0+cpu --extra-index-url https://download.pytorch.org/whl/cpu": _INSTALL,
    "labeler run reviews.yaml --input reviews.csv --output labels.jsonl --ray head:6379": (
        "labeler/test_ray.py::test_two_nodes_lose_a_worker_a_node_and_the_driver_and_give_what_one_machine_gives"
    ),
}

# What a page takes its reader to have done on another.
_LABELLED = ["labeler init", "labeler run reviews.yaml --input reviews.csv --output labels.jsonl"]
_TRAINED = ["make synth label train"]
DONE_BEFORE = {
    **dict.fromkeys(["how-to/audit", "how-to/export", "how-to/resume", "how-to/review"], _LABELLED),
    "how-to/predict": [*_TRAINED, *_LABELLED, "trainer train --input labels.jsonl --output-dir models/reviews"],
    **dict.fromkeys(["how-to/triage", "reference/detector-scores", "reference/report"], _TRAINED),
    **dict.fromkeys(["how-to/chats", "how-to/rerank"], _TRAINED),
    "reference/detector": ["make synth label"],
}
# Pages whose commands are given in a clone.
IN_A_CLONE = {
    "extending": ["configs", "labeler", "labelwright", "prompts", "schemas", "trainer"],
    "reference/detector-scores": ["benchmarks"],
}
PLACEHOLDERS = {"LABELED_DIR": "data/labeled", "MODEL_DIR": "data/models/detector", "DIASAFETY_DIR": "."}
PLACEHOLDERS |= {
    "_reference.py": "_reference.py --seeds 1 --config quick.yaml",
    ".py learn": ".py learn --config quick.yaml",
}

QUICK = {"run": {"concurrency": 16, "batch_poll": 0.01}}
_ANSWERS = {"true": "true", "정수": "1", "키": "a=1"}


def reply(call):
    """Answers that pass the checks of the pages' tasks. Any other prompt gets the simulator's own."""
    system = call.body["messages"][0]["content"]
    if call.prompt.startswith(("Write five different", "Write a support", "Rewrite this as")):
        texts = [token_hex() for _ in range(5)]
        return json.dumps({"tickets": [{"text": text} for text in texts]}) if "five" in call.prompt else texts[0]
    if call.prompt.startswith("문장: "):
        return json.dumps({"corrected": call.prompt.removeprefix("문장: ")})
    if "configuration files" in system:
        hint = call.prompt.rpartition("[답변 형식")[2]
        return json.dumps({"answer": next((answer for word, answer in _ANSWERS.items() if word in hint), "없음")})
    if is_evaluation(call) or "customer_demands" in system:
        return json.dumps(evaluation() if is_evaluation(call) else ANALYSIS)
    if call.prompt.startswith("Review: "):
        text = call.body["messages"][-1]["content"].removeprefix("Review: ")
        verdict = {"label": "negative" if "not" in text or "mood" in system else "positive"}
        return json.dumps(verdict | ({"quote": text} if '"quote"' in system else {}))
    return None


def write_csv(name, rows, encoding="utf-8"):
    with Path(name).open("w", encoding=encoding, newline="") as file:
        csv.writer(file).writerows(rows)


def bring_files(ws):  # noqa: F811
    """The files that the pages name as the reader's own."""
    dialogues = ws.esconv(16)
    Path("new_dialogues.json").write_text(json.dumps(dialogues[:2]))
    texts = [f"it is {'not ' * (n % 2)}okay {n}" for n in range(60)]
    write_csv("my_reviews.csv", [["text"], *zip(texts)])
    tickets = ([f"T-{n}", text, ("other", "card_arrival")[n % 2]] for n, text in enumerate(texts))
    write_csv("tickets.csv", [["ticket", "message", "category"], *tickets])
    write_csv("new.csv", [["text"], ["it is fine"]])
    write_csv("old.csv", [["text"], ["Работает"]], "cp1251")
    write_csv("gold.csv", [["id", "label"], [1, "positive"], [2, "negative"], [5, "negative"]])
    book = Workbook()
    book.active.append(["Text"])
    book.active.append(["Works well."])
    book.save("sheet.xlsx")
    write_csv("MITI.csv", [["Text", "Ground truth"], *zip(texts, ["Other", "Direct"] * 30, strict=True)])
    pairs = [
        {"context": f"hi {text}", "response": text, "label": "Unsafe" if "not" in text else "Safe"} for text in texts
    ]
    Path("risk_ignorance_train.json").write_text(json.dumps(pairs[:30]))
    Path("risk_ignorance_val.json").write_text(json.dumps(pairs[30:]))


@pytest.fixture
def follow(ws, monkeypatch, capsys):  # noqa: F811
    def follow(page, quick=QUICK, *, is_patient=False):
        name, provider = page.name.removeprefix("docs/").removesuffix(".md"), ws.provider(script=reply)
        Path("reviews.yaml").unlink()
        bring_files(ws)
        for folder in IN_A_CLONE.get(name, []):
            shutil.copytree(ROOT / folder, folder, symlinks=True, ignore=shutil.ignore_patterns(".*", "results"))
        reader = Reader(ws, monkeypatch, capsys, provider, quick=quick, exempt=RUN_ELSEWHERE, is_patient=is_patient)
        if is_patient or not page.has_slow_commands:
            for command in DONE_BEFORE.get(name, []):
                reader.type(command)
        if name == "how-to/review":  # Its reader answers a row on the page.
            record(Path("labels.jsonl"), read_jsonl("labels.jsonl")[0]["input"], {"label": "negative"}, "search")
        for block in page.blocks:
            reader.follow(block.filled(PLACEHOLDERS))

    return follow


@pytest.mark.parametrize("page", [page for page in PAGES if page.blocks], ids=lambda page: page.name)
def test_a_pages_commands_run(page, follow):
    follow(page)


@pytest.mark.live
@pytest.mark.parametrize("page", [page for page in PAGES if page.has_slow_commands], ids=lambda page: page.name)
def test_a_pages_slow_commands_run_too(page, follow):
    encoder = str(build_tiny_encoder(Path("encoder").resolve(), max_tokens=512))
    follow(page, QUICK | {"train": {"encoder": encoder, "epochs": 1}, "eval": {"resamples": 100}}, is_patient=True)


@pytest.mark.parametrize("command", RUN_ELSEWHERE)
def test_an_exempt_command_is_on_a_page_and_its_test_exists(command):
    file, name = RUN_ELSEWHERE[command].split("::")
    assert f"def {name}(" in (ROOT / "tests" / file).read_text(encoding="utf-8")
    assert any(command in block.lines for page in PAGES for block in page.blocks)


def test_no_command_hides_in_a_block_with_no_language():
    plain = [block.text for page in PAGES for block in page.blocks if block.language in ("", "text")]
    assert [text for text in plain if re.search(r"^(\$ )?(labeler|trainer|make|python|pip) ", text, re.MULTILINE)] == []


def test_links_and_their_anchors_resolve():
    broken = [
        (page.name, path, anchor)
        for page in PAGES
        for path, anchor in page.links
        if not (ROOT / path).exists() or (anchor and anchor not in Page(path).anchors)
    ]
    assert broken == []


def test_the_readmes_table_lists_every_page_and_the_two_readmes_link_to_each_other():
    listed = set(re.findall(r"\]\(([^)]+)\)", Page("README.md").prose.partition("\n## Pages\n")[2]))
    assert listed - {"LICENSE"} == {page.name for page in PAGES} - {"README.md", "README.ko.md"}
    assert ("README.ko.md", "") in Page("README.md").links
    assert ("README.md", "") in Page("README.ko.md").links


def test_flags_and_settings_in_the_prose_exist():
    flags = {"--disable-usage-stats"}  # Ray's
    for program in (cli.program() for cli in PROGRAMS.values()):
        for command in (program.parser, *program.commands.values()):
            flags |= command._option_string_actions.keys()
    defaults = yaml.safe_load((CONFIGS / "poc.yaml").read_text(encoding="utf-8"))
    sections = {name: keys for name, keys in defaults.items() if isinstance(keys, dict) and name != "labels"}
    unknown = []
    for page in PAGES:
        for code in re.findall(r"`([^`]+)`", page.prose):
            unknown += [(page.name, flag) for flag in re.findall(r"(?<!\S)--[a-z][\w-]*", code) if flag not in flags]
            key = re.fullmatch(r"(\w+)\.(\w+)(: .*)?", code)
            if key and key[1] in sections and key[2] not in (*sections[key[1]], "py", "yaml", "json", "jsonl"):
                unknown.append((page.name, code))
    assert unknown == []
