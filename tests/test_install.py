"""The project as a user installs it: outside the clone, with no Makefile, beside the user's own modules."""

import ast
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
import venv
import zipfile
from importlib.metadata import distribution
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from labelwright.settings import CONFIGS
from labelwright.starter import starter_dialogues
from tests.simulator import Behaviour
from tests.simulator.server import serving
from tests.tiny_chat_model import build_tiny_chat_model
from tests.tiny_encoder import build_tiny_encoder
from tests.workspace import KEY, ROOT, read_jsonl

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
PACKAGES = ("labeler", "labelwright", "trainer")
MOVED = ("configs", "prompts", "schemas")
ALL = ("all", "--input", "ESConv.json", "--config", "config.yaml")


def run(*command, status=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def source_files():
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout
    return [Path(name) for name in listed.split("\0") if name and (ROOT / name).exists()]


def packaged_files():
    return [path for path in source_files() if path.parts[0] in PACKAGES + MOVED and (ROOT / path).is_file()]


def installed_name(path):
    return f"labelwright/{path}" if path.parts[0] in MOVED else str(path)


def all_needed_by(requirements):
    """The names of these packages and of all that they need, as they are installed here."""
    seen, waiting = set(), [(Requirement(text), "") for text in requirements]
    while waiting:
        requirement, within = waiting.pop()
        if requirement.marker and not requirement.marker.evaluate({"extra": within}):
            continue
        name = canonicalize_name(requirement.name)
        for extra in ("", *requirement.extras):
            if (name, extra) not in seen:
                seen.add((name, extra))
                waiting += [(Requirement(text), extra) for text in distribution(name).requires or []]
    return {name for name, _ in seen}


def advice(refused):
    return refused.stderr.splitlines()[-1].strip()


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    for path in source_files():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / path, folder / path, follow_symlinks=False)
    return folder


def build(kind, clone, folder):
    run(sys.executable, "-c", f"from setuptools.build_meta import *; build_{kind}({str(folder)!r})", cwd=clone)
    return next(folder.iterdir())


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    return build("wheel", clone, tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="module")
def base(wheel, tmp_path_factory):
    """The scripts of a new environment with the wheel. To need no download, its dependencies are links to ours."""
    folder = tmp_path_factory.mktemp("base") / "my env"
    venv.create(folder, symlinks=True)
    site = next(folder.glob("lib/*/site-packages"))
    for package in map(distribution, all_needed_by([*PROJECT["dependencies"], "pip"])):
        for name in {path.parts[0] for path in package.files} - {"..", "__pycache__"}:
            (site / name).symlink_to(package.locate_file(name))
    run(folder / "bin/python", "-m", "pip", "install", "--isolated", "--no-index", "--no-compile", wheel, cwd=folder)
    return folder / "bin"


@pytest.fixture
def provider(tmp_path, monkeypatch):
    """A provider, and a working folder with dialogues and with modules that are named as ours are in the clone."""
    monkeypatch.chdir(tmp_path)
    for name in (*MOVED, "tests"):
        Path(f"{name}.py").write_text(f"raise SystemExit('the {name}.py of the user was imported')")
    Path("ESConv.json").write_text(json.dumps([session.record() for session in starter_dialogues()][:30]))
    Path("config.yaml").write_text(json.dumps({"run": {"concurrency": 16}, "llm": {"transport": "direct"}}))
    with serving(Behaviour()) as simulator:
        for name, value in {"OPENAI_BASE_URL": simulator.url, "OPENAI_API_KEY": KEY, "NO_PROXY": "127.0.0.1"}.items():
            monkeypatch.setenv(name, value)
        for name in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE"):
            monkeypatch.delenv(name, raising=False)
        yield simulator


def test_the_wheel_holds_every_file_of_the_packages_and_nothing_else(wheel):
    names = set(zipfile.ZipFile(wheel).namelist())
    about = {name for name in names if ".dist-info/" in name}
    assert names - about == set(map(installed_name, packaged_files())), "see [tool.setuptools] in pyproject.toml"
    assert {f"{package}/py.typed" for package in PACKAGES} <= names
    assert any(name.endswith("/LICENSE") for name in about)


def test_the_sdist_holds_what_the_wheel_is_built_from(clone, tmp_path):
    with tarfile.open(build("sdist", clone, tmp_path)) as sdist:
        names = {member.name.partition("/")[2] for member in sdist if member.isfile()}
    assert {"pyproject.toml", "README.md", "LICENSE", *map(str, packaged_files())} <= names


def test_the_base_install_labels_with_no_torch_and_asks_for_the_extra_before_it_pays(base, provider):
    run(base / "python", "-c", "import torch", status=1)
    refused = run(base / "labeler", *ALL, status=2)
    assert ("the 'train' extra" in refused.stderr, provider.calls) == (True, [])
    steps = refused.stderr.split("`")[1].split()
    run(base / "python", "-m", "labeler", *ALL, *steps)
    assert any(any(row["labels"].values()) for row in read_jsonl("data/labeled/labeled_turns_train.jsonl"))


def test_a_missing_extra_is_named_with_a_command_for_that_environment(base, provider):
    refused = run(base / "labeler", "demo", status=2)
    assert "the 'local' extra and the 'train' extra" in refused.stderr
    assert all(f'"{requirement}"' in advice(refused) for requirement in EXTRAS["local"] + EXTRAS["train"])
    offline = run("sh", "-c", f"{advice(refused)} --isolated --no-index", status=1)
    assert advice(refused).startswith(f"'{base / 'python'}' -m pip")
    assert f"No matching distribution found for {EXTRAS['local'][0]}" in offline.stderr


def test_the_declared_dependencies_are_the_imported_ones():
    imported = set()
    for path in (path for path in packaged_files() if path.suffix == ".py"):
        for node in ast.walk(ast.parse((ROOT / path).read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    imported -= {*sys.stdlib_module_names, *PACKAGES}
    imported.add("fastapi_offline")  # Only its files are served.
    projects = {"yaml": "pyyaml", "stdnum": "python-stdnum", "sklearn": "scikit-learn", "PIL": "pillow"}
    names = {canonicalize_name(projects.get(name, name)) for name in imported}
    declared = PROJECT["dependencies"] + [text for extra in EXTRAS.keys() - {"dev"} for text in EXTRAS[extra]]
    assert {Requirement(text).name for text in declared} == names
    assert [text for text in declared if ">=" not in text] == []


def test_the_lock_pins_every_declared_package_within_its_bounds():
    lines = (ROOT / "requirements-dev.lock").read_text().splitlines()
    pins = dict(line.partition(" ;")[0].split("==") for line in lines if not line.startswith("#"))
    for needed in map(Requirement, PROJECT["dependencies"] + [text for extra in EXTRAS.values() for text in extra]):
        pin = pins.get(canonicalize_name(needed.name))
        assert pin and pin in needed.specifier, f"run `make lock` for {needed}"


@pytest.mark.live
@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_a_real_install_runs_the_job_and_the_demo_once_its_advice_is_followed(source, clone, provider, tmp_path):
    if source == "git":
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
        for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Test"]):
            run("git", *command, cwd=clone)
        url = "git+" + clone.as_uri().replace("//", "//localhost", 1)  # Older pips refuse a URL with no host.
    else:
        url = build(source, clone, tmp_path / "dist").as_uri()
    venv.create("my env", with_pip=True)
    scripts, quick = tmp_path / "my env/bin", {"env": {**os.environ, "PIP_COMPILE": "0"}}
    run(scripts / "pip", "install", f"labelwright[parquet] @ {url}", **quick)
    shutil.rmtree("dist", ignore_errors=True)
    site = next(scripts.parent.glob("lib/*/site-packages"))
    assert [path for path in packaged_files() if not (site / installed_name(path)).is_file()] == []
    assert [name for name in (*MOVED, "tests", "torch") if (site / name).exists()] == []

    refused = run(scripts / "labeler", "demo", status=2)
    # The same build of torch as ours: on Linux the default one brings several GB of CUDA.
    torch = f"torch=={distribution('torch').version}"
    if subprocess.run([scripts / "pip", "install", "-qq", torch], **quick).returncode:
        run(scripts / "pip", "install", torch, "--extra-index-url", "https://download.pytorch.org/whl/cpu", **quick)
    run("sh", "-c", advice(refused), **quick)

    train = {"train": {"encoder": str(build_tiny_encoder(tmp_path / "encoder")), "second_encoder": None}}
    Path("config.yaml").write_text(json.dumps(train))
    run(scripts / "python", "-m", "labeler", *ALL)
    assert "V5" in json.loads(Path("data/eval_report.json").read_text())["per_label"]

    demo = yaml.safe_load((CONFIGS / "demo.yaml").read_text()) | train
    demo |= {"sample": {"size": 3}, "turns": {"summary": False}, "run": {"max_failed_share": 1}}
    Path("demo.yaml").write_text(json.dumps(demo | {"synth": demo["synth"] | {"size": 1}}))
    model = f"local:{build_tiny_chat_model(tmp_path / 'chat')}"
    assert run(scripts / "labeler", "demo", "--config", "demo.yaml", "--model", model).stdout.count("    -> ") == 5
