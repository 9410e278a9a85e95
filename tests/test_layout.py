"""The order of the layers, and what the base install may need."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter

import pytest

from labeler.tasks import KINDS
from tests.workspace import ROOT

# From the top down. Each may import only from the rows below its own.
LAYERS = [
    ["labeler.cli", "labeler.api"],
    ["labeler.web"],
    ["labeler.distil", "labeler.exports"],
    ["labeler.quality"],
    ["labeler.esconv", "labeler.generation", *(f"labeler.{kind}" for kind in KINDS)],
    ["labeler.runs"],
    ["labeler.tasks", "labeler.providers"],
    ["labeler.engine", "labeler.masking", "trainer"],
    ["labelwright"],
    ["labelwright.schemas"],
]
HTTP = ("aiohttp", "openai", "httpx2")
FORBIDDEN = {"labeler.engine": ("ray", *HTTP), "labeler.tasks": HTTP, "labeler": ("trainer",)}
LOADS_STUDENTS = "labeler.runs.students"
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in ("labeler", "labelwright", "labelwright/schemas", "trainer")
    for path in (ROOT / package).rglob("*.py")
}


def imports(module):
    """Late ones, and those for type checking, too."""
    for node in ast.walk(ast.parse(FILES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = f"{module.rpartition('.')[0]}.{node.module}" if node.level else node.module
            yield from (name if (name := f"{source}.{alias.name}") in FILES else source for alias in node.names)


def within(module, package):
    return f"{module}.".startswith(f"{package}.")


def layer_of(module):
    found = [(len(name), depth, name) for depth, row in enumerate(LAYERS) for name in row if within(module, name)]
    return max(found)[1:] if found else None


def test_every_import_points_down():
    assert {module for module in FILES if not layer_of(module)} == {"labeler", "labeler.__main__"}
    arrows = [(module, name) for module in FILES for name in imports(module) if layer_of(module) and layer_of(name)]
    assert len(arrows) > 500
    assert [(a, b) for a, b in arrows if layer_of(a) != layer_of(b) and layer_of(a)[0] >= layer_of(b)[0]] == []


def test_no_imports_go_round_in_a_circle():
    graph = {module: {name for name in imports(module) if name in FILES and name != module} for module in FILES}
    assert len(list(TopologicalSorter(graph).static_order())) == len(FILES)


@pytest.mark.parametrize("package", [*FORBIDDEN, "labelwright", "trainer"])
def test_what_a_package_may_not_import(package):
    banned = (*FORBIDDEN.get(package, ()), "schemas", "prompts", "tests")
    found = [(module, name) for module in FILES if within(module, package) for name in imports(module)]
    found = [(module, name) for module, name in found if not (module == LOADS_STUDENTS and within(name, "trainer"))]
    assert found
    assert [(module, name) for module, name in found if any(within(name, each) for each in banned)] == []


def test_the_labeler_imports_without_torch_or_unix_modules_and_beside_a_users_own_files(tmp_path):
    for name in ("schemas", "prompts"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the user\\'s module was imported')")
    blocked = ["trainer", "ray", "torch", "transformers", "sklearn", "uvloop", "resource", "fcntl"]
    modules = "labeler.cli.commands, labeler.cli.demo, labeler.cli.quality, labeler.api.label"
    modules += f", {LOADS_STUDENTS}"
    code = f"import subprocess, sys; sys.modules.update(dict.fromkeys({blocked})); import {modules}"
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 0
