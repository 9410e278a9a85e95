"""Keeps the labels that another prompt, schema or model is about to replace, so that the two can be compared."""

import filecmp
import shlex
import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from labeler.engine.rows import Results
from labeler.jobs.origin import Origin, origin_of, write_origin
from labeler.tasks.plan import Plan, Report
from labelwright.files import atomic_write


def keeping_earlier(plan: Plan, output: Path, files: Sequence[Path], definition: str, kind: str | None = None) -> Plan:
    """`output` is the one file of `files`, or their folder."""
    origin_of(output)  # Newer labels are refused before any call is paid for.

    def finish(results: Results) -> Report:
        before, old = origin_of(output), [file for file in files if file.is_file()]
        earlier = before.earlier
        if before.definition == definition or not old:
            report = plan.finish(results)
        else:
            report, earlier = _replace(lambda: plan.finish(results), output, old, earlier)
        write_origin(output, Origin(definition=definition, kind=kind, earlier=earlier))
        if earlier and (kept := _beside(output, earlier)).exists():
            command = shlex.join(["labeler", "compare", str(kept), str(output)])
            report.text += f"\nThe labels that these replaced are kept. To see what changed:\n  {command}"
        return report

    return replace(plan, finish=finish)


def _replace(write: Callable[[], Report], output: Path, old: list[Path], last: str | None) -> tuple[Report, str | None]:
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
    if not _are_equal(copies):
        return report, kept.name
    if is_new:
        shutil.rmtree(kept) if kept.is_dir() else kept.unlink()
    return report, last


def _beside(output: Path, name: str) -> Path:
    return (output if output.name not in ("", "..") else output.resolve()).with_name(name)


def _are_equal(copies: dict[Path, Path]) -> bool:
    filecmp.clear_cache()  # It trusts a file's size and time.
    return all(copy.is_file() and filecmp.cmp(file, copy, shallow=False) for file, copy in copies.items())
