"""`label` and `generate`: a task from Python, with the journal and the resuming of `labeler run`."""

import asyncio
import re
from collections.abc import Collection, Iterable, KeysView, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from enum import EnumType
from functools import partial
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack, get_args, get_origin

from pydantic import BaseModel

from labeler.api.rows import as_frame
from labeler.api.thread import PythonJob
from labeler.runs.job import Mode
from labeler.runs.runner import Front
from labeler.runs.state.files import JobFiles
from labeler.runs.state.memory import recall, remembered, stays_masked
from labeler.runs.task_run import Generating
from labeler.tasks.own.pairwise import PairCounts, WinRate
from labeler.tasks.own.shorthands import SHORTHANDS
from labeler.tasks.own.task import OwnTask
from labeler.tasks.own.task_file import own_definition
from labeler.tasks.replies.schema_parts import field_names
from labeler.tasks.sources import masked_for
from labelwright.advice import advising
from labelwright.errors import InputError
from labelwright.home import expand_home
from labelwright.settings import FLAG_SECTIONS, KEY_ENV, load_settings
from labelwright.tables.objects import is_frame, json_safe, rows_of

Schema = type[BaseModel] | Mapping[str, Any] | None
# A list, a `Literal`, or a dict of each label's meaning. No annotation stands for "a `Literal`".
Labels = Any

_LABELLING = object()


class _TaskKeys(TypedDict, total=False):
    user: str
    system: str | None
    examples: Sequence[Mapping[str, Any]] | str | PathLike[str]
    steps: Sequence[Mapping[str, Any]]
    images: str | Sequence[str]
    image_detail: Literal["low", "high"]
    pairwise: Sequence[str]
    votes: int
    vote_on: str | Sequence[str]
    temperature: float | None
    max_calls: int | None
    max_row_tokens: int | None
    mask: bool


class _Keywords(_TaskKeys, total=False):
    name: str
    config: str | PathLike[str] | None
    checkpoints: str | PathLike[str] | None
    model: str | None
    base_url: str | None
    max_tokens: int | None
    transport: str | None
    concurrency: int | None
    rpm: float | None
    tpm: float | None
    budget: float | Literal["none"] | None
    timeout: float | None
    batch: bool
    cancel_batches: bool
    dry_run: bool
    retry_failed: bool


class _LabelKeywords(_Keywords, total=False):
    labels: Labels
    tags: Labels
    scale: Labels
    entities: Labels
    student: str | PathLike[str] | None


class _SectionKeys(TypedDict, total=False):
    quotas: Mapping[str, Sequence[Any] | Mapping[Any, float]]
    draw: Mapping[str, Sequence[Any] | Mapping[Any, float]]
    each: str
    distinct_on: str | Sequence[str]
    near_duplicates: float
    exclude: str | PathLike[str] | Sequence[str | PathLike[str]]
    judge: Mapping[str, Any]
    give_up_after: int


class _GenerateKeywords(_Keywords, _SectionKeys, total=False):
    seeds: Iterable[Any] | None
    seed: int


def label(rows: Iterable[Any], schema: Schema | Labels = None, **keywords: Unpack[_LabelKeywords]) -> Any:
    """Label dicts, strings or a pandas DataFrame. Calling it again resumes, and pays only for what is new.

    `schema` is a list of labels, a `Literal`, a Pydantic class or a JSON Schema. The keywords are a task file's keys,
    such as `user="Review: {{ text }}"`, and the flags of `labeler run`, such as `model` and `budget`. `name` names the
    journal.

    Returns a dict for each row, in order, with its `id`, `input`, `status` and `output`, which is an instance of the
    class, or None if the row failed. A DataFrame gives a DataFrame with the same index. Raises LabelwrightError for
    bad input and for a run that had to stop. On KeyboardInterrupt it first saves the calls in flight.
    """
    return _result(_waited_for(_job(rows, schema, keywords)), rows)


async def alabel(rows: Iterable[Any], schema: Schema | Labels = None, **keywords: Unpack[_LabelKeywords]) -> Any:
    """`label`, for async code. When it is cancelled, it first saves the calls in flight."""
    return _result(await _awaited(_job(rows, schema, keywords)), rows)


def generate(rows: int, schema: Schema = None, **keywords: Unpack[_GenerateKeywords]) -> list[dict[str, Any]]:
    """Generate `rows` distinct rows. Calling it again, also for more rows, pays only for what is new.

    It takes the keywords of `label`, those of a task file's `generate` section, `seed`, and `seeds`: dicts, strings or
    a DataFrame. Returns a dict for each row. If the run has to stop, the LabelwrightError has those so far as `rows`.
    """
    return _waited_for(_job(keywords.get("seeds"), schema, keywords, rows)).records()


async def agenerate(rows: int, schema: Schema = None, **keywords: Unpack[_GenerateKeywords]) -> list[dict[str, Any]]:
    """`generate`, for async code."""
    return (await _awaited(_job(keywords.get("seeds"), schema, keywords, rows))).records()


def win_rate(results: Iterable[Any]) -> WinRate:
    """The figures of a `pairwise` task, from what `label` returned or an output's lines, or any part of them."""
    given: Any = results
    pairs, failed = PairCounts(), 0
    for line in given.to_dict("records") if is_frame(given) else given:
        pairs.add(line)
        failed += line.get("status") != "ok"
    if not (figures := pairs.win_rate(failed)):
        raise InputError("no row has a verdict in both orders. Give the results of a task with `pairwise`.")
    return figures


def _waited_for(job: PythonJob) -> PythonJob:
    try:
        job.start()
        job.wait()
    except BaseException:
        while not job.is_over:
            with suppress(KeyboardInterrupt):
                job.interrupt()
                job.wait()
        raise
    return job


async def _awaited(job: PythonJob) -> PythonJob:
    job.start()
    try:
        await job.ended()
    except asyncio.CancelledError:
        while not job.is_over:
            with suppress(asyncio.CancelledError):
                job.interrupt()
                await job.ended()
        raise
    return job


def _result(job: PythonJob, rows: Iterable[Any]) -> Any:
    if not is_frame(rows):
        return job.records()
    fields = field_names(job.task.output_schema() or {})
    return as_frame(rows, job.records(), fields, is_masked=job.task.options.mask)


@advising("python")
def _job(given: Iterable[Any] | None, schema: Schema, keywords: _Keywords, count: Any = _LABELLING) -> PythonJob:
    """With a `count` of rows to generate, `given` are their seeds."""
    generating = None if count is _LABELLING else _generation(count)
    function, known = ("generate", _GenerateKeywords) if generating else ("label", _LabelKeywords)
    for key in keywords.keys() - known.__annotations__.keys():
        raise TypeError(f"{function}() takes no keyword {key!r}. {_advice(key, known.__annotations__)}")
    options: Mapping[str, Any] = keywords
    if not generating and (shorthand := _as_shorthand(schema)):
        if twice := shorthand.keys() & keywords.keys():
            raise TypeError(f"label() got its {min(twice)} twice: as `schema`, and as a keyword.")
        schema, options = None, {**keywords, **shorthand}
    if not (schema is None or isinstance(schema, Mapping) or _is_model(schema)):
        labels = "" if generating else "a list of labels, "
        raise TypeError(f"`schema` must be {labels}a Pydantic class or a JSON Schema, not {type(schema).__name__}.")
    name = keywords.get("name", re.sub(r"\W+", "_", schema.__name__) if isinstance(schema, type) else function)
    if not re.fullmatch(r"\w[\w. -]*", name):
        raise InputError(f"name={name!r} cannot name a journal. Use letters, digits and dashes.")
    flags = {f"{section}.{key}": options.get(key) for section, keys in FLAG_SECTIONS.items() for key in keys}
    config, flags["seed"] = keywords.get("config"), options.get("seed")
    settings = load_settings(expand_home(config) if config else None, flags)
    files = JobFiles(settings.paths.checkpoints.absolute(), name)
    memory = recall(files)
    settings = remembered(memory, settings)
    if stays_masked(memory, keywords.get("mask")):
        options = {**options, "mask": True}

    rows = None if generating and given is None else rows_of(given)
    given_keys = [key for key in _TaskKeys.__annotations__ if key in options]
    given_keys += [key for key in SHORTHANDS if options.get(key) is not None]
    content = _keys({key: options[key] for key in given_keys} | {"schema": schema})
    if generating:
        content["generate"] = _section(options)
    elif not content.keys() & {"user", "steps"}:
        if content.keys() & {"images", "pairwise"}:
            example = "Which is better? 1: {{ first }} 2: {{ second }}" if "pairwise" in content else "What is this?"
            raise InputError(f'say what to ask, as in user="{example}".')
        content["user"] = _only_field(rows or [])
    definition = own_definition(Path(f"{function}()"), content).with_cap(settings.llm.max_tokens)
    definition = replace(definition, image_folders=(Path.cwd(),))
    if generating:
        task = generating.task(definition, settings, has_input=rows is not None)
    else:
        task = OwnTask(definition, settings, keeps_instances=True)
    if task.options.mask and (unmasked := rows):
        rows = [row for _, row in masked_for(task, lambda: (("", row) for row in unmasked))]
    front = _student(expand_home(folder), schema) if (folder := options.get("student")) else None
    if front:
        front.require_fit(task, settings)
    return PythonJob(task, rows, files, memory, settings, Mode.of(keywords), front, generating)


def _student(folder: Path, schema: Schema) -> Front:
    from labeler.distil.cascade import Cascade

    return Cascade(folder, partial(_instance, schema)) if isinstance(schema, type) else Cascade(folder)


def _instance(model: type[BaseModel], output: Any) -> BaseModel:
    """Of a student's output, which has None for free text, and which validators cannot check against its row."""
    try:
        return model.model_validate(output, by_name=True)
    except Exception:
        return model.model_construct(**dict.fromkeys(model.model_fields) | output)


def _generation(count: Any) -> Generating:
    from labeler.generation.plan import Generation

    if isinstance(count, bool) or not isinstance(count, Integral):
        raise TypeError(f"`rows` is how many to generate, not a {type(count).__name__}. Give seed rows as `seeds`.")
    if int(count) < 1:
        raise InputError(f"`rows` must be 1 or more, not {count}.")
    return Generation(int(count), keeps_instances=True)


def _section(options: Mapping[str, Any]) -> dict[str, Any]:
    """A weighted value is a key, which JSON would turn into text."""
    section = {key: options[key] for key in _SectionKeys.__annotations__ if options.get(key) is not None}
    as_given = {"judge": _keys, "quotas": _lists, "draw": _lists}
    return {key: as_given.get(key, json_safe)(value) for key, value in section.items()}


def _lists(given: Any) -> Any:
    if not isinstance(given, Mapping):
        return given
    return {
        name: dict(json_safe(list(values.items()))) if isinstance(values, Mapping) else json_safe(values)
        for name, values in given.items()
    }


def _advice(keyword: str, keywords: Iterable[str]) -> str:
    if keyword == "prompt":
        return "Did you mean 'user'? It is a Jinja template over the row, as in user=\"Review: {{ text }}\"."
    if keyword == "api_key":
        return f"The key is read from {KEY_ENV}."
    known = ["schema", *keywords]
    close = get_close_matches(keyword, known, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"It takes: {', '.join(known)}."


def _is_model(schema: object) -> bool:
    return isinstance(schema, type) and issubclass(schema, BaseModel)


def _as_shorthand(schema: Any) -> dict[str, Any]:
    """`list[Literal[...]]` asks for several labels."""
    if get_origin(schema) in (list, set) and get_origin(item := get_args(schema)[0]) is Literal:
        return {"tags": item}
    is_list = isinstance(schema, Collection) and not isinstance(schema, str | bytes | Mapping)
    return {"labels": schema} if is_list or get_origin(schema) is Literal else {}


def _listed(labels: Any) -> Any:
    if get_origin(labels) is Literal:
        return get_args(labels)
    return list(labels) if isinstance(labels, range | EnumType | KeysView) else labels


def _keys(given: Any) -> Any:
    """A task's keys as its file would hold them, but for its classes."""
    if not isinstance(given, Mapping):
        return given
    given = {key: _listed(value) if key in SHORTHANDS else value for key, value in given.items()}
    keys = {key: value if _is_model(value) else json_safe(value) for key, value in given.items() if key != "steps"}
    return keys | ({"steps": [_keys(step) for step in given["steps"]]} if "steps" in given else {})


def _only_field(rows: list[dict[str, Any]]) -> str:
    """Sending every field unasked could send a right answer along with its question."""
    names = list(dict.fromkeys(name for row in rows for name in row if name != "id")) or ["text"]
    if len(names) > 1:
        raise InputError(
            f'say which fields the model reads, as in user="Review: {{{{ text }}}}". The rows have: {", ".join(names)}.'
        )
    return f"{{{{ {names[0]} }}}}" if names[0].isidentifier() else f"{{{{ row[{names[0]!r}] }}}}"
