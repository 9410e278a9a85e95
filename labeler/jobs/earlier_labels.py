"""Keeps the labels that another prompt, schema or model, a trial or an export is about to replace."""

import filecmp
import shlex
import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import get_args

from labeler.engine.rows import Results
from labeler.jobs.origin import Origin, origin_of, write_origin
from labeler.tasks.plan import Plan, Report
from labelwright.errors import InputError
from labelwright.files import atomic_write
from labelwright.schemas.status import Status
from labelwright.tables import read_output

_FAILED = [status for status in get_args(Status) if status != "ok"]


def keeping_earlier(
    plan: Plan, output: Path, files: Sequence[Path], definition: str, kind: str | None = None, *, is_trial: bool
) -> Plan:
    """`output` is the one file of `files`, or their folder."""
    origin_of(output)  # Newer labels are refused before any call is paid for.

    def finish(results: Results) -> Report:
        before, old = origin_of(output), [file for file in files if file.is_file()]
        earlier = before.earlier
        is_cut_short = is_trial and not before.is_trial
        if not old or (before.definition == definition and not is_cut_short):
            report = plan.finish(results)
        else:
            report, earlier = _replace(lambda: plan.finish(results), output, old, earlier, _are_equal)
        write_origin(output, Origin(definition=definition, kind=kind, earlier=earlier, is_trial=is_trial))
        if earlier and (kept := _beside(output, earlier)).exists():
            command = shlex.join(["labeler", "compare", str(kept), str(output)])
            report.text += f"\nThe labels that these replaced are kept. To see what changed:\n  {command}"
        return report

    return replace(plan, finish=finish)


def write_export(write: Callable[[], Report], output: Path, kind: str | None) -> Report:
    """An export that only adds rows to the last one keeps no copy of it."""
    origin_of(output)  # Refuses the output of a newer Labelwright.
    if output.is_file():
        report, earlier = _replace(write, output, [output], None, _holds_every_label)
    else:
        report, earlier = write(), None
    write_origin(output, Origin(kind=kind, earlier=earlier))
    if earlier:
        report.text += f"\nThe file that it replaced held other rows, and is kept as {_beside(output, earlier)}."
    return report


def _replace(
    write: Callable[[], Report],
    output: Path,
    old: list[Path],
    last: str | None,
    loses_nothing: Callable[[dict[Path, Path]], bool],
) -> tuple[Report, str | None]:
    for number in count(1):
        name = output.resolve().name if output.is_dir() else output.stem
        kept = _beside(output, f"{name}.earlier-{number}{'' if output.is_dir() else output.suffix}")
        copies = {file: kept / file.name if output.is_dir() else kept for file in old}
        if (is_new := not kept.exists()) or _are_equal(copies):
            break
    for file, copy in copies.items() if is_new else ():
        with file.open("rb") as source, atomic_write(copy) as target:
            shutil.copyfileobj(source, target)
        shutil.copymode(file, copy)
    report = write()
    if not loses_nothing(copies):
        return report, kept.name
    if is_new:
        shutil.rmtree(kept) if kept.is_dir() else kept.unlink()
    return report, last


def _beside(output: Path, name: str) -> Path:
    return (output if output.name not in ("", "..") else output.resolve()).with_name(name)


def _holds_every_label(copies: dict[Path, Path]) -> bool:
    """Both files are in input order, so one pass over each is enough."""
    if _are_equal(copies):
        return True
    ((file, copy),) = copies.items()
    try:
        new = (record for _, record in read_output(file))
        return all(record in new for _, record in read_output(copy) if record.get("status") not in _FAILED)
    except InputError:
        return False


def _are_equal(copies: dict[Path, Path]) -> bool:
    filecmp.clear_cache()  # It trusts a file's size and time.
    return all(copy.is_file() and filecmp.cmp(file, copy, shallow=False) for file, copy in copies.items())
