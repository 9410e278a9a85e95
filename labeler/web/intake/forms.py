"""A form with a file in it. Starlette's reader would spool the file to the disk, unmasked."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any, TypeVar

from pydantic import BaseModel
from python_multipart.multipart import Field, File, FormParser, parse_options_header

from labelwright.errors import InputError
from labelwright.files import validated
from labelwright.formats import SUFFIXES

STAYS_IN_MEMORY = sys.platform == "linux"

_Form = TypeVar("_Form", bound=BaseModel)

_IN_MEMORY = {"MAX_MEMORY_FILE_SIZE": math.inf, "MAX_FIELD_SIZE": math.inf}
_NUMBERS = {"budget": float, "trial": int}


def read_form(body: bytes, content_type: str, model: type[_Form]) -> tuple[_Form, str]:
    """The form, and the caller's name for its file."""
    fields: dict[str, Any] = {}
    filename = ""
    for part in _parts(body, content_type, list(model.model_fields)):
        name = (part.field_name or b"").decode(errors="replace")
        if name in fields:
            raise InputError(f"the form has `{name}` twice. Send one, and make a job of each file.")
        if isinstance(part, File):
            part.file_object.seek(0)
        content = part.file_object.read() if isinstance(part, File) else part.value or b""
        try:
            fields[name] = content if name == "file" else content.decode("utf-8-sig")
        except UnicodeError:
            raise InputError(f"the form's `{name}` is not UTF-8 text. Save it as UTF-8.") from None
        if name == "file" and isinstance(part, File):
            filename = (part.file_name or b"").decode(errors="replace")
    for name, number in _NUMBERS.items():
        with suppress(KeyError, ValueError):
            fields[name] = number(fields[name])
    return validated(fields, model, "the form"), filename


def _parts(body: bytes, content_type: str, names: list[str]) -> list[Field | File]:
    parts: list[Field | File] = []
    ended: list[bool] = []

    def add(part: Field | File) -> None:
        if len(parts) > len(names):
            raise ValueError(f"it may have only {', '.join(names)}")
        parts.append(part)

    try:
        if not (boundary := parse_options_header(content_type)[1].get(b"boundary")):
            raise ValueError("Content-Type names no boundary")
        FormParser("multipart/form-data", add, add, lambda: ended.append(True), boundary, config=_IN_MEMORY).write(body)
        if not ended:
            raise ValueError("it is cut short")
    except ValueError as error:
        advice = f"Send it as `curl {'-F task=@task.yaml ' * ('task' in names)}-F file=@rows.csv` does."
        raise InputError(f"the form cannot be read ({error}). {advice}") from None
    return parts


def upload_path(folder: Path, filename: str) -> Path:
    """A caller's name for a file counts only as a hint at its format."""
    suffix = PurePath(filename).suffix.lower()
    return folder / f"upload{suffix if suffix in SUFFIXES else ''}"


@contextmanager
def uploaded(content: bytes, path: Path) -> Iterator[None]:
    """While it lasts, `path` has the content. An error about it speaks of the form."""
    with ExitStack() as stack:
        stack.callback(path.unlink, missing_ok=True)
        if sys.platform == "linux":
            descriptor = os.memfd_create("upload")
            stack.callback(os.close, descriptor)
            path.symlink_to(f"/proc/self/fd/{descriptor}")
        path.write_bytes(content)
        try:
            yield
        except InputError as error:
            message = str(error).replace(str(path), "file")
            raise InputError(message.replace("`--encoding`", "the form's `encoding`")) from None
