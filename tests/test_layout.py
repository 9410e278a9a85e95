"""The import rules between packages, and what the base install may need."""

import ast
import subprocess
import sys

import pytest

from tests.workspace import ROOT

HTTP = ("aiohttp", "openai", "httpx2")
FORBIDDEN = {
    "schemas": ("labelwright", "labeler", "trainer"),
    "labelwright": ("labeler", "trainer"),
    "trainer": ("labeler",),
    "labeler": ("trainer",),
    "labeler/engine": ("labeler.tasks", "labeler.providers", "labeler.jobs", "labeler.cluster", "ray", *HTTP),
    "labeler/providers": ("labeler.tasks", "labeler.jobs"),
    "labeler/tasks": ("labeler.providers", "labeler.jobs", *HTTP),
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("package", FORBIDDEN)
def test_import_rules(package):
    banned = tuple(f"{name}." for name in (*FORBIDDEN[package], "schemas", "prompts", "tests"))
    found = [(path.name, name) for path in (ROOT / package).rglob("*.py") for name in imports(path)]
    assert found
    assert [pair for pair in found if f"{pair[1]}.".startswith(banned)] == []


def test_the_labeler_imports_without_torch_or_unix_modules_and_beside_a_users_own_files(tmp_path):
    for name in ("schemas", "prompts"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the user\\'s module was imported')")
    blocked = ["ray", "torch", "transformers", "sklearn", "uvloop", "resource", "fcntl"]
    modules = "labeler.commands, labeler.demo, labeler.jobs.export, labeler.library, labeler.comparing.wording"
    code = f"import subprocess, sys; sys.modules.update(dict.fromkeys({blocked})); import {modules}"
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 0
