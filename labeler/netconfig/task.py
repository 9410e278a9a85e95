"""Asks one question about a network, with the device files that it names."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PositiveInt

from labeler.engine.questions import Ask, Invalid, Request
from labeler.masking import mask_row
from labeler.netconfig.answers import AnswerType, typed, with_hint, written
from labeler.netconfig.device_files import Blanked, DeviceFolder, blanked
from labeler.netconfig.questions import Question, Split, question_of, read_dataset
from labeler.tasks.replies.answer import json_answer, plain_answer
from labeler.tasks.task import Definition, Labelled, Options, Task
from labeler.tasks.templates.template import RowError
from labelwright.errors import InputError
from labelwright.home import expand_home
from labelwright.schemas.common import Row, Rows, Schema, Text, strict_object

_ITEM = r'[^\s",=\\]{1,40}'
_GUIDES: dict[AnswerType, str] = {
    "boolean": "true|false",
    "numeric": "[0-9]{1,10}|정보 없음",
    "set": f"{_ITEM}(, {_ITEM}){{0,49}}",
    "list": f"{_ITEM}(, {_ITEM}){{0,49}}",
    "map": f"없음|{_ITEM}=({_ITEM})?(, {_ITEM}=({_ITEM})?){{0,49}}",
    "text": r'[^"\\\n]{1,200}',
}


class NetconfigOptions(Options):
    folder: str | None = None
    suffixes: list[Text] = Field([".xml"], min_length=1)
    max_source_bytes: PositiveInt = 2**20
    unlisted: Literal["fail", "all"] = "fail"
    split: Split | None = None


class NetconfigTask(Task):
    options: NetconfigOptions
    shown = tuple(Question.model_fields)
    vote_on = ("answer",)
    # The questions are about addresses, and the files' secrets are blanked whether or not the task masks.
    unmasked_kinds = ("IP_ADDRESS", "SECRET")

    def __init__(self, definition: Definition) -> None:
        options = self.options = definition.options(NetconfigOptions)
        if not options.folder:
            raise InputError(f"{definition.path}: name the folder of device files, with --set folder=DIR.")
        folder = definition.path.parent / expand_home(options.folder)
        if not folder.is_dir():
            raise InputError(f"{definition.path}: {folder} is not a folder. Name the right one with --set folder=DIR.")
        self._folder = DeviceFolder(folder, options.suffixes, options.max_source_bytes)
        self._prompts = {role: definition.template(role) for role in ("system", "user")}
        for name in self._prompts:
            definition.rendered(name, _fields("?", "text", {"a.xml": "<a/>"}))

    def read(self, source: Path, encoding: str | None) -> Rows:
        split, any_found = self.options.split, False
        for where, row in read_dataset(source, encoding):
            if split is None or row.get("split") == split:
                any_found = True
                with suppress(RowError):  # The row fails with that reason when its turn comes.
                    row = self._blanked(question_of(row).source_files).row(row)
                yield where, row
        if split and not any_found:
            raise InputError(f"{source} has no question in the '{split}' split. Choose another, or leave `split` out.")

    def check(self, row: Row) -> None:
        question_of(row)

    async def label(self, row: Row, ask: Ask) -> Labelled:
        question = question_of(row)
        kind = question.answer_type
        fields = _fields(question.question, kind, self._files(question.source_files))
        messages = [{"role": role, "content": prompt.render(fields)} for role, prompt in self._prompts.items()]
        guide = partial(_schema, pattern=f"^({_GUIDES[kind]})$")
        request = Request(messages, _schema(), self.options.temperature, self.options.max_tokens, guide=guide)
        return Labelled(await ask(request, partial(_read_reply, kind)))

    def _blanked(self, names: list[str]) -> Blanked:
        if not names and self.options.unlisted == "fail":
            raise RowError("the question lists no source_files; --set unlisted=all gives it the whole folder")
        return blanked(tuple(self._folder.read(names or self._folder.names()).items()))

    def _files(self, names: list[str]) -> dict[str, str]:
        files = self._blanked(names).files
        if not self.options.mask:
            return files
        return {name: mask_row({"text": text}, self.unmasked_kinds)["text"] for name, text in files.items()}


def _fields(question: str, kind: AnswerType, files: dict[str, str]) -> dict[str, Any]:
    listed = [{"name": name, "text": text} for name, text in files.items()]
    return {"question": with_hint(question, kind), "answer_type": kind, "files": listed}


def _read_reply(kind: AnswerType, reply: str) -> dict[str, str]:
    try:
        return {"answer": written(typed(_answer_in(reply), kind), kind)}
    except ValueError as error:
        raise Invalid(str(error)) from None


def _answer_in(reply: str) -> Any:
    text = plain_answer(reply)
    if "{" not in text and "\n" not in text:
        return text  # The question's own hint asks for a bare answer, and some models follow that.
    value = json_answer(reply)
    if not (isinstance(value, dict) and "answer" in value):
        raise Invalid('the reply must be a JSON object with the key "answer"')
    return value["answer"]


def _schema(**limits: int | str) -> Schema:
    return strict_object(answer={"type": "string", **limits})
