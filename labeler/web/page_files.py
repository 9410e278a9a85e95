"""Serves the page's own files, for `labeler serve` and `labeler review` alike. They hold no data."""

from pathlib import Path
from typing import Literal

from fastapi import FastAPI, HTTPException, Response

from labeler.web.access import STATIC

_PAGE = Path(__file__).parent / "page"
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
# A student's report is shown in a frame, which inherits this policy and has its styles inline.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "connect-src 'self'; frame-src blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'; "
    "require-trusted-types-for 'script'"
)


def add_page(app: FastAPI, command: Literal["serve", "review"]) -> None:
    files = {file.relative_to(_PAGE).as_posix(): file for file in _PAGE.rglob("*") if file.suffix in _TYPES}

    @app.get(STATIC + "{name:path}", include_in_schema=False)
    def static(name: str) -> Response:
        if name not in files:
            raise HTTPException(404)
        content = files[name].read_bytes().replace(b"{{ command }}", command.encode())
        return Response(content, headers={"content-security-policy": _POLICY}, media_type=_TYPES[files[name].suffix])

    @app.get("/", include_in_schema=False)
    def page() -> Response:
        return static("index.html")
