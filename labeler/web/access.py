"""Who may call, and how much they may send. Both are settled before a route sees the request."""

import base64
import hmac
import json
import os
import re
from collections.abc import Mapping

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from labelwright.errors import InputError

TOKEN_ENV = "LABELER_TOKEN"
MOST_BODY_BYTES = 2**20
# The page's own files, which hold no data, are `/` and whatever is under this.
STATIC = "/static/"
DOCS = "/docs"

POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

_HEADERS = {
    "content-security-policy": POLICY,
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


def given_token() -> str | None:
    token = os.environ.get(TOKEN_ENV, "").strip()
    if token and not re.fullmatch(r"[!-~]+", token):
        raise InputError(f"{TOKEN_ENV} holds a space or a character that is not ASCII. Use letters and digits.")
    return token or None


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return Response(json.dumps({"error": message}) + "\n", status, headers, "application/json")


class Guard:
    def __init__(self, app: ASGIApp, token: str, body_limits: Mapping[str, int]) -> None:
        """`body_limits` has the paths that take more than MOST_BODY_BYTES."""
        self._app, self._token, self._body_limits = app, token.encode(), body_limits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        path, headers = scope["path"], Headers(scope=scope)
        most, received = self._body_limits.get(path, MOST_BODY_BYTES), 0

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                sent = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    sent.setdefault(name, value)
            await send(message)

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > most:
                raise HTTPException(413, _too_large(most))
            return message

        app = self._app
        if not (_is_open(scope["method"], path) or self._admits(headers.get("authorization", ""), path)):
            challenge = {"www-authenticate": 'Basic realm="The password is the token"' if path == DOCS else "Bearer"}
            is_given = len(headers.get("authorization", "").split()) > 1
            problem = "The token is wrong" if is_given else "The token is missing"
            app = refusal(401, f"{problem}. Send the server's own, as `Authorization: Bearer TOKEN`.", challenge)
        elif int(headers.get("content-length", 0)) > most:
            app = refusal(413, _too_large(most))
        return await app(scope, receive_within_limit, send_with_headers)

    def _admits(self, authorization: str, path: str) -> bool:
        scheme, _, given = authorization.encode("latin-1").partition(b" ")
        # A browser can only send a password. It would repeat that for any site, so it opens nothing but the docs.
        if scheme.lower() == b"basic" and path == DOCS:
            try:
                return hmac.compare_digest(base64.b64decode(given).partition(b":")[2], self._token)
            except ValueError:
                return False
        return scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), self._token)


def _is_open(method: str, path: str) -> bool:
    return method in ("GET", "HEAD") and (path in ("/", "/healthz", "/favicon.ico") or path.startswith(STATIC))


def _too_large(most: int) -> str:
    return f"The body is over the {most / 2**20:g} MiB that this path takes. Send it in smaller parts."
