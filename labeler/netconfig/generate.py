"""`labeler generate netconfig`: a folder of devices in, a dataset out."""

import re
import shlex
from collections import Counter
from dataclasses import asdict
from datetime import datetime, timedelta
from pathlib import Path

from labeler.engine.process import run_to_end
from labeler.netconfig.dataset import make_questions, numbered, split, summary
from labeler.netconfig.facts.device import Device
from labeler.netconfig.facts.reading import read_devices
from labeler.netconfig.questions import write_table
from labeler.netconfig.task import NetconfigOptions
from labeler.runs.job import Mode
from labeler.runs.task_run import run_task
from labelwright.files import check_writable, read_records, write_json, write_jsonl
from labelwright.outputs.replacing import replacing
from labelwright.schemas.common import Row
from labelwright.settings import CONFIGS, Settings
from labelwright.terminal import notice, share

_REWORDING = CONFIGS / "tasks" / "netconfig-reword.yaml"
_HINT = "\n[답변 형식"
_MOST_DEVICES_SHOWN = 5


def generate(source: Path, folder: Path, rewordings: int, settings: Settings, mode: Mode) -> None:
    devices = read_devices(source)
    check_writable(folder / "facts.json")
    rows = make_questions(devices, settings.seed)
    _explain_gaps(devices)
    if rewordings:
        asked, replies = folder / "rewording" / "questions.jsonl", folder / "rewording" / "replies.jsonl"
        with replacing(asked, "generate"):
            write_jsonl(asked, _to_reword(rows, rewordings))
        run_to_end(run_task(_REWORDING, {}, asked, None, replies, settings, mode))
        if mode.dry_run:
            return
        rows = numbered(rows + _reworded(rows, [line for _, line in read_records(replies)]))
    splits, stamp = split(rows, settings.seed), _free_stamp(folder)
    facts, dataset = folder / f"facts_{stamp}.json", folder / f"dataset_logic_only_{stamp}.json"
    write_json(facts, {"devices": list(map(asdict, devices))})
    write_json(dataset, splits)
    write_table(dataset.with_suffix(".csv"), [row for each in splits.values() for row in each])
    command = ["labeler", "run", "netconfig", "--input", str(dataset), "--output", str(folder / "answers.jsonl")]
    command += ["--set", f"folder={source}", "--set", "split=test"]
    size = sum((source / device.file).stat().st_size for device in devices)
    if size > NetconfigOptions.model_fields["max_source_bytes"].default:
        command += ["--set", f"max_source_bytes={size}"]
    print(f"Read {len(devices)} devices.\n{summary(splits)}")
    print(f"Wrote:\n  {facts}\n  {dataset}\n  {dataset.with_suffix('.csv')}")
    print(f"To have a model answer the test split:\n  {shlex.join(command)}")


def _explain_gaps(devices: list[Device]) -> None:
    gaps = [f"{each.name} ({causes[0]})" for each in devices if (causes := each.unmodelled + each.other_routes)]
    if gaps:
        more = f" and {len(gaps) - _MOST_DEVICES_SHOWN} more" if len(gaps) > _MOST_DEVICES_SHOWN else ""
        notice(
            "Levels 4 and 5 leave out the paths that depend on what the forwarding model does not follow, in "
            f"{', '.join(gaps[:_MOST_DEVICES_SHOWN])}{more}."
        )


def _free_stamp(folder: Path) -> str:
    time = datetime.now()
    while any(folder.glob(f"*_{time:%Y%m%d_%H%M%S}.*")):
        time += timedelta(seconds=1)
    return f"{time:%Y%m%d_%H%M%S}"


def _to_reword(rows: list[Row], count: int) -> list[Row]:
    """The model gets neither the answer nor the format hint, which must stay as it is."""
    return [
        {"id": f"{row['id']}/{number}", "question": row["question"].partition(_HINT)[0], "number": number}
        for number in range(1, count + 1)
        for row in rows
    ]


def _reworded(rows: list[Row], lines: list[Row]) -> list[Row]:
    originals, kept = {row["id"]: row for row in rows}, []
    seen = {row["question"].partition(_HINT)[0] for row in rows}
    dropped: Counter[str] = Counter()
    for line in lines:
        row = originals[line["id"].rpartition("/")[0]]
        if reason := _flaw(line, row, seen):
            dropped[reason] += 1
            continue
        seen.add(text := _wording(line))
        hint = row["question"].removeprefix(line["input"]["question"])
        kept.append(row | {"question": text + hint, "reworded_from": row["id"]})
    reasons = "".join(f", {count} {reason}" for reason, count in dropped.most_common())
    print(f"Rewordings: {share(len(kept), len(lines))} kept{reasons}.")
    return kept


def _wording(line: Row) -> str:
    return " ".join(line["steps"]["reword"]["question"].split())


def _flaw(line: Row, row: Row, seen: set[str]) -> str | None:
    if line["status"] != "ok":
        return "failed"
    if not line["output"]["same"]:
        return "asked something else"
    text, original = _wording(line), line["input"]["question"]
    if not text or text in seen or _HINT.strip() in text:
        return "gave no new question"
    # A judge that overlooks CE1 turning into CE10 would leave a wrong answer in the dataset.
    scope = row["evidence_hint"]["scope"].values()
    names = [name for value in scope for name in (value if isinstance(value, list) else [value])]
    patterns = (re.compile(rf"(?<![A-Za-z\d]){re.escape(name)}(?![A-Za-z\d])") for name in names)
    return "lost a name" if any(each.search(original) and not each.search(text) for each in patterns) else None
