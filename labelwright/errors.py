"""Errors that reach the user as a message and an exit status, never as a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class LabelwrightError(Exception):
    exit_status: int


class TooManyFailures(LabelwrightError):
    exit_status = 1


class InputError(LabelwrightError):
    """Bad input or configuration. The message says what, where and how to fix it."""

    exit_status = 2


class Stopped(LabelwrightError):
    """The run ended early, and the same command resumes it."""

    exit_status = 3


class Interrupted(LabelwrightError):
    exit_status = 130


def cannot_write(place: object, error: OSError) -> Stopped:
    return Stopped(f"cannot write to {place} ({error.strerror}). Free some space on that disk.")


@contextmanager
def writing_to(place: object) -> Iterator[None]:
    """A failed write names no file, and the user has to know which disk is full."""
    try:
        yield
    except OSError as error:
        if error.errno and not error.filename:
            error.filename = str(place)
        raise


def missing_extra(extra: str, error: ImportError) -> InputError:
    return InputError(
        f"this needs the '{extra}' extra ({error}). In the Labelwright checkout, run: pip install \".[{extra}]\""
    )


def describe_problems(error: "ValidationError", most: int = 4) -> str:
    """Pydantic's findings on one line, each with the field that it concerns."""
    problems = []
    for problem in error.errors(include_url=False)[:most]:
        field = ".".join(str(part) for part in problem["loc"])
        message = problem["msg"].removeprefix("Value error, ")
        problems.append(f"{field}: {message}" if field else message)
    return "; ".join(problems)
