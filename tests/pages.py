"""The documentation's pages, and a reader who follows one from top to bottom in an empty folder."""

import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.request import urlopen

import yaml

import labeler.cli
import trainer.cli
from tests.workspace import KEY, ROOT, wait_until

PROGRAMS = {"labeler": labeler.cli, "trainer": trainer.cli}
BIN = Path(sys.executable).parent
MAKEFILE = (ROOT / "Makefile").read_text()
# The other targets install, test or benchmark the project itself.
JOB_TARGETS = {"synth", "label", "train", "eval", "all", "status"}

_FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
_FILE_NAME = re.compile(r"\{?# ([\w/]+\.\w+)( #\})?\n")
_FILE_TOOLS = ("cat", "echo", "cp", "touch")
_URL = re.compile(r"https?://[\w.:@-]+")
_SLOW = re.compile(
    r"^trainer |^from trainer |^python benchmarks/|run rerank|^labeler distil |--student |--ray |local:|data/triage/",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Block:
    language: str
    text: str

    @property
    def lines(self):
        """A shell block's commands, without their comments."""
        lines = (re.sub(r"(^|\s+)#\s.*", "", line) for line in re.sub(r"\\\n *", "", self.text).splitlines())
        return [line.strip() for line in lines if line.strip()]

    def filled(self, placeholders):
        text = self.text
        for placeholder, value in placeholders.items():
            text = text.replace(placeholder, value)
        return Block(self.language, text)


@dataclass(frozen=True)
class Page:
    name: str

    @cached_property
    def text(self):
        return (ROOT / self.name).read_text(encoding="utf-8")

    @property
    def blocks(self):
        return [Block(language, text) for _, language, text in _FENCE.findall(self.text)]

    @property
    def prose(self):
        return _FENCE.sub("", self.text)

    @property
    def anchors(self):
        titles = re.findall(r"^#+ (.*)", self.prose, re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    @property
    def links(self):
        """Each relative link, as a path from the project's root and an anchor."""
        for target in re.findall(r"\]\((?!https?://)([^)]+)\)", self.prose):
            path, _, anchor = target.partition("#")
            yield os.path.normpath(Path(self.name).parent / path) if path else self.name, anchor

    @property
    def has_slow_commands(self):
        code = "\n".join(line for block in self.blocks if block.language in ("sh", "python") for line in block.lines)
        return bool(_SLOW.search(code) or re.search(r"^make .*\b(train|eval)\b", code, re.MULTILINE))


def commands_of_make(arguments):
    """Checks the targets and variables, and gives the commands that Make would run for a job's targets."""
    targets = {word for word in arguments if "=" not in word}
    assert targets <= set(re.findall(r"^([a-z-]+):", MAKEFILE, re.MULTILINE)), "the Makefile has no such target"
    for variable in (word.partition("=")[0] for word in arguments if "=" in word):
        assert re.search(rf"[,(]{variable}[,)]", MAKEFILE), f"the Makefile never reads {variable}"
    if not targets <= JOB_TARGETS:
        return []
    make = ["make", "-f", ROOT / "Makefile", "--dry-run", "-o", "install", "BIN=.", *arguments]
    printed = subprocess.run(make, check=True, capture_output=True, text=True, env={"PATH": os.environ["PATH"]}).stdout
    return [line.removeprefix("exec ./") for line in printed.splitlines() if line.startswith("exec ./")]


class Reader:
    """Runs each command as it is written, but for its hosts and ports, and with `quick` laid over its config.

    Without `is_patient`, commands that train, start Ray, load a model or read what one wrote are parsed and not run.
    """

    def __init__(self, ws, monkeypatch, capsys, provider, *, quick, exempt, is_patient):
        self._ws, self._monkeypatch, self._capsys, self._provider = ws, monkeypatch, capsys, provider
        self._quick, self._exempt, self._is_patient = quick, exempt, is_patient
        self._server = None
        monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")

    def follow(self, block):
        text = re.sub(r"https?://[\w.:-]+/v1", self._provider.url, block.text)
        if named := _FILE_NAME.match(text):
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(text, encoding="utf-8")
        elif block.language == "diff":
            _apply(text)
        elif block.language == "python":
            self._python(text)
        elif block.language == "sh" and "$(" in text:
            self._shell(text)  # Its lines share variables.
        elif block.language == "sh":
            for line in Block("sh", text).lines:
                self.type(line)
        else:
            assert block.language in ("", "text", "json", "yaml"), f"nothing runs a {block.language} block"

    def type(self, line):
        program, *arguments = shlex.split(line)
        parsed = PROGRAMS[program].program().read(arguments) if program in PROGRAMS else None
        if program == "pip" and " --" in line:  # Only parses: pip reads its flags in order, and stops at --help.
            pip = [sys.executable, "-m", *shlex.split(line.partition("&&")[0]), "--help"]
            subprocess.run(pip, check=True, capture_output=True)
        if line in self._exempt or (_SLOW.search(line) and not self._is_patient):
            return
        if program == "make":
            for command in commands_of_make(arguments):
                self.type(command)
        elif program == "export":
            name, _, value = arguments[0].partition("=")
            self._monkeypatch.setenv(name, value.replace("...", KEY))
        elif line == ". .venv/bin/activate":
            assert "\nVENV ?= .venv\n" in MAKEFILE  # The tests' own environment is on the PATH already.
        elif program == "labeler" and arguments[0] in ("serve", "review") and "--examples" not in arguments:
            self._serve(arguments)
        elif program in PROGRAMS and "--ray" not in arguments:  # Ray changes the process that it starts in.
            status = PROGRAMS[program].main([*arguments, "--config", self._quickened(parsed.config)])
            assert status == 0, f"{line}\n{self._capsys.readouterr().err}"
        else:
            assert program in ("labeler", "python", *_FILE_TOOLS), f"nothing runs `{line}`: see RUN_ELSEWHERE"
            self._shell(line)

    def _quickened(self, given):
        config = yaml.safe_load(given.read_text(encoding="utf-8")) if given else {}
        config |= {section: config.get(section, {}) | values for section, values in self._quick.items()}
        merged = given.with_suffix(".quick.yaml") if given else Path("quick.yaml")
        merged.write_text(yaml.safe_dump(config))
        return str(merged)

    def _serve(self, arguments):
        log = Path("server.log")
        with log.open("w") as file:
            process = self._ws.spawn([BIN / "labeler", *arguments, "--port", "0"], stdout=file, stderr=file)
        wait_until(lambda: "Listening on" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        self._server = _URL.search(log.read_text().partition("Listening on")[2])[0]
        with urlopen(self._server) as page:
            assert b"Labelwright" in page.read()

    def _shell(self, script):
        script = script.replace("http://127.0.0.1:8642", str(self._server))
        self._check_hosts(script)
        ran = subprocess.run(["bash", "-euo", "pipefail", "-c", script], capture_output=True, text=True, timeout=600)
        assert ran.returncode == 0, f"{script}\n{ran.stdout}{ran.stderr}"

    def _python(self, code):
        compiled = compile(code, "the page", "exec")
        if self._is_patient or not _SLOW.search(code):
            self._check_hosts(code)
            self._capsys.readouterr()
            exec(compiled, {"__name__": "__main__"})
            printed = self._capsys.readouterr()
            assert printed.out and "rows failed" not in printed.err, printed

    def _check_hosts(self, code):
        ours = {self._server, self._provider.url.removesuffix("/v1")}
        assert set(_URL.findall(code)) <= ours, "a page's command may reach only the test's own servers"


def _apply(diff):
    header, *lines = diff.splitlines(keepends=True)
    path = Path(header.removeprefix("--- ").strip())
    before, after = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
    assert path.read_text().count(before) == 1, f"{path} no longer has:\n{before}"
    path.write_text(path.read_text().replace(before, after))
