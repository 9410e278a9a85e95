"""The public surface is what `public_surface.yaml` declares, no less and no more."""

import argparse
import inspect
import json
import os
import re
import subprocess
import sys
from dataclasses import fields, is_dataclass
from importlib import import_module
from itertools import count
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Literal, get_args, get_origin, get_type_hints
from unittest.mock import patch

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families
from pydantic import BaseModel

from labeler.esconv.step import _FIELDS as ESCONV_VARIABLES
from labeler.tasks import KINDS
from labeler.tasks.definitions import build_task, read_definition
from labeler.tasks.own.shorthands import SHORTHANDS
from labeler.tasks.own.step import OwnOptions
from labeler.tasks.templates.template import Template
from labelwright.errors import LabelwrightError
from labelwright.schemas.status import Status
from labelwright.settings import Settings, load_settings
from tests.review import moods, viewing
from tests.service import Server, provider
from tests.workspace import ROOT, write_jsonl

LISTING = ROOT / "tests/public_surface.yaml"
# For the trainer's own modules, as the class says.
INTERNAL = {"Detector.judge"}
FOR_MAINTAINERS = re.compile(r"test.*|lint|lock|bench.*|UPGRADE")


def parameters(function):
    """Each with its position, if a caller can rely on that, and its default."""
    found = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD:
            found += get_type_hints(get_args(get_type_hints(function)[parameter.name])[0])
        elif parameter.name != "self":
            place = "" if parameter.kind is parameter.KEYWORD_ONLY else f"{len(found) + 1}. "
            default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
            found.append(place + parameter.name + default)
    return found


def python_names(_):
    found = {}
    for package in map(import_module, ("labeler", "trainer", "labelwright", "labelwright.schemas")):
        found[package.__name__] = getattr(package, "__all__", [])
        for name in found[package.__name__]:
            thing, dotted = getattr(package, name), f"{package.__name__}.{name}"
            if not inspect.isclass(thing):
                found[f"{'await ' * inspect.iscoroutinefunction(thing)}{dotted}()"] = parameters(thing)
                continue
            own = [field.name for field in fields(thing)] if is_dataclass(thing) else inspect.get_annotations(thing)
            members = dict.fromkeys([*own, *vars(thing)])
            found[dotted] = [member for member in members if member[0] != "_" and f"{name}.{member}" not in INTERNAL]
            for member in found[dotted]:
                if inspect.isroutine(method := getattr(thing, member, None)):
                    found[f"{dotted}.{member}()"] = parameters(method)
    return found


def arguments_of(parser):
    places = count(1)
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction | argparse._HelpAction):
            continue
        if action.option_strings:
            name = "/".join(flag for flag, its in parser._option_string_actions.items() if its is action)
            yield name + {0: "", "+": " X..."}.get(action.nargs, " X") + " (required)" * action.required
        else:
            name = action.metavar
            yield f"{next(places)}. {name}" + " (required)" * action.required
        yield from (f"{name.split('/')[0]}={choice}" for choice in action.choices or ())


def commands(_):
    found = {}
    for title in ("labeler", "trainer"):
        program = import_module(f"{title}.cli").program()
        found[title] = list(arguments_of(program.parser))
        found |= {f"{title} {name}": list(arguments_of(command)) for name, command in program.commands.items()}
    makefile = (ROOT / "Makefile").read_text(encoding="utf-8")
    variables = re.findall(r"\$\(call (?:flag|switch),[\w-]+,(\w+)", makefile)
    targets = re.findall(r"^([\w-]+):.*## ", makefile, re.MULTILINE)
    found["make"] = [name for name in dict.fromkeys(targets + variables) if not FOR_MAINTAINERS.fullmatch(name)]
    return found


def status_on_a_closed_pipe(folder):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        return subprocess.run([sys.executable, "-m", "labeler", "init"], cwd=folder, stdout=pipe).returncode


def process(folder):
    files = [path for package in ("labeler", "labelwright", "trainer") for path in (ROOT / package).rglob("*.py")]
    source = "".join(path.read_text(encoding="utf-8") for path in files)
    statuses = {error.exit_status for error in LabelwrightError.__subclasses__()}
    return {
        "environment": sorted(set(re.findall(r'"((?:OPENAI|LABELER|LABELWRIGHT|TRAINER)_[A-Z_]+)"', source))),
        "exit statuses": sorted({*statuses, status_on_a_closed_pipe(folder)}),
        "row statuses": list(get_args(Status)),
    }


def keys_of(model, path):
    """A `*` stands for the items of a list, or for keys that the user chooses."""
    found = {path: []}

    def walk(annotation, key, inner):
        if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
            found.update(keys_of(annotation, f"{path}.{key}{inner}"))
        elif (origin := get_origin(annotation)) is Literal:
            found[path] += [f"{key}={choice}" for choice in get_args(annotation)]
        elif origin is not type:
            for argument in get_args(annotation)[: 1 if origin is Annotated else None]:
                walk(argument, key, inner + ".*" * (origin in (list, dict)))

    for name, field in model.model_fields.items():
        found[path].append(field.alias or name)
        walk(field.annotation, field.alias or name, "")
    return found


def config_keys(_):
    return keys_of(Settings, "config")


def task_files(_):
    found = keys_of(OwnOptions, "own") | {"shorthands": list(SHORTHANDS)}
    for name, kind in KINDS.items():
        found |= keys_of(get_type_hints(resolve_name(kind.task))["options"], name)
    folders = sorted(path for path in (ROOT / "prompts").iterdir() if path.is_dir() and path.name[0] != "_")
    return found | {f"prompts/{path.name}": sorted(file.stem for file in path.glob("*.jinja")) for path in folders}


def template_variables(folder):
    """A task tries its templates as it is built. The `tasks_v1` fixture holds it to the variables' values."""
    found = {
        f"esconv/{name}.{role}": variables
        for name, pair in ESCONV_VARIABLES.items()
        for role, variables in zip(("system", "user"), pair, strict=True)
    }
    (folder / "device.xml").write_text("<device/>")
    for kind in KINDS:
        definition = read_definition(Path(kind), {"folder": str(folder)} if kind == "netconfig" else {})
        with patch.object(Template, "render", autospec=True, side_effect=Template.render) as render:
            build_task(definition, load_settings(None, {}))
        given = {call.args[0].source: list(call.args[1]) for call in render.call_args_list}
        found |= {f"{kind}/{name}": given[text] for name, text in definition.prompts.items() if given.get(text)}
    return found


def choices_in(schema):
    yield from schema.get("enum", [schema["const"]] if "const" in schema else ())
    for part in filter(None, [*schema.get("anyOf", ()), schema.get("items")]):
        yield from choices_in(part)


def described(name, schema, is_required):
    return [name + " (required)" * is_required, *(f"{name}={choice}" for choice in choices_in(schema))]


def body_of(schema):
    yield from choices_in(schema)
    for name, part in schema.get("properties", {}).items():
        yield from described(name, part, name in schema.get("required", ()))


def labels_of(metric):
    """The values of the timings' labels depend on which requests have been made."""
    labels = sorted({pair for sample in metric.samples for pair in sample.labels.items()})
    return list(dict.fromkeys(name if metric.type == "histogram" else f"{name}={value}" for name, value in labels))


def routes_in(document):
    def parts(operation):
        for parameter in operation.get("parameters", ()):
            if parameter["in"] != "path":
                name = f"{parameter['in']} {parameter['name']}"
                yield from described(name, parameter["schema"], parameter["required"])
        for media, body in operation.get("requestBody", {}).get("content", {}).items():
            yield " ".join(["takes", media, *re.findall(r"schemas/(\w+)", str(body))])
        for status, response in operation["responses"].items():
            yield " ".join(["gives", status, *re.findall(r"schemas/(\w+)", str(response))])

    paths = document["paths"].items()
    return {f"{verb.upper()} {path}": list(parts(each)) for path, verbs in paths for verb, each in verbs.items()}


def service(folder):
    with provider() as simulator, Server(folder, simulator) as server:
        document = server.start().call("GET", "/openapi.json").json
        [result] = server.call("GET", server.submit([{"text": "Fine."}]) + "/results").lines
        metrics = {
            metric.name + "_total" * (metric.type == "counter"): labels_of(metric)
            for metric in text_string_to_metric_families(server.call("GET", "/metrics").body.decode())
            if metric.name.startswith("labeler_") and not metric.name.endswith("_created")
        }
        pages = [path for path in ("/", "/docs", "/openapi.json") if server.call("GET", path).status == 200]
    bodies = {name: list(body_of(schema)) for name, schema in document["components"]["schemas"].items()}
    return {"pages": pages} | metrics | routes_in(document) | {"a line of results": list(result)} | bodies


def viewer(folder):
    write_jsonl(folder / "labels.jsonl", moods(2))
    with viewing(folder / "labels.jsonl") as page:
        return routes_in(json.loads(page.call("/openapi.json")[1]))


PARTS = {
    part.__name__: part
    for part in (python_names, commands, process, config_keys, task_files, template_variables, service, viewer)
}


def entries(part):
    return {f"{owner}: {item}" for owner, items in part.items() for item in items} | {f"{owner}:" for owner in part}


@pytest.mark.parametrize("name", PARTS)
def test_the_public_surface_is_as_declared(name, tmp_path):
    declared = entries(yaml.safe_load(LISTING.read_text(encoding="utf-8"))[name])
    found = entries(PARTS[name](tmp_path))
    assert not (gone := sorted(declared - found)), (
        f"Released, but now gone or changed: {gone}. Users rely on these, so make them work again. If users gain by "
        "the change, give the upgrade step in CHANGELOG.md. See docs/reference/compatibility.md."
    )
    assert not (new := sorted(found - declared)), (
        f"Not declared: {new}. Make these private, or add them under `{name}` in tests/{LISTING.name}, and then keep "
        "them working."
    )
