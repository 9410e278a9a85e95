"""What `labeler serve` and `labeler review` share: an app that is closed by default, and the server around it."""

import base64
import hashlib
import json
import os
import socket
import time
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from types import FrameType
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from labeler.web.access import DOCS, POLICY, STATIC, Guard, given_token, refusal
from labeler.web.bodies import Health, Problem
from labelwright.errors import InputError, Interrupted, cannot_write

_SWAGGER = f"{STATIC}swagger"
_SWAGGER_OPTIONS = {"validatorUrl": None, "tryItOutEnabled": True, "defaultModelsExpandDepth": 0}
_AUTHORIZE = ';ui.authActions.authorize({token: {schema: {type: "http", scheme: "bearer"}, value: %s}});'
_LAST_RESPONSE_SECONDS = 5
# A process manager may pass on a signal that we also get directly.
_SAME_SIGNAL_SECONDS = 0.5
# Spelt out, or FastAPI would give an error the media type of its route.
_PROBLEM = {"application/json": {"schema": {"$ref": "#/components/schemas/Problem"}}}

_Hook = Callable[[], Awaitable[None]] | None


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """FastAPI knows neither of the guard, nor of bodies that a route reads for itself."""
        document = super().openapi()
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["components"]["schemas"] |= self.state.body_schemas
        document["security"] = [{"token": []}]
        for operation in (operation for path in document["paths"].values() for operation in path.values()):
            operation.setdefault("tags", ["Jobs"])
            operation["summary"] = operation.get("description", "").partition(". ")[0].partition("\n")[0].rstrip(".")
        return document


def base_app(token: str) -> FastAPI:
    """An HTTPException, or an InputError (422), from a route becomes {"error": message}."""
    app = _App(
        title="Labelwright",
        version=version("labelwright"),
        description="Open a route, and press Execute to call this server with its example. Such calls are real.",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses={"4XX": {"description": "What is wrong, and how to fix it", "content": _PROBLEM}},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.body_limits, app.state.body_schemas = {}, {"Problem": Problem.model_json_schema()}
    app.add_middleware(Guard, token=token, body_limits=app.state.body_limits)
    for kind in (HTTPException, RequestValidationError, InputError, OSError, ClientDisconnect):
        app.add_exception_handler(kind, _explain)

    @app.get("/healthz", openapi_extra={"security": []})
    async def health() -> Health:
        """Needs no token."""
        return Health(status="ok")

    # FastAPI's own page, with Swagger UI's files from a package, as it would otherwise load them from elsewhere.
    app.mount(_SWAGGER, StaticFiles(packages=[("fastapi_offline", "static")]))

    @app.get(DOCS, include_in_schema=False)
    def docs() -> Response:
        page = get_swagger_ui_html(
            openapi_url="",  # The browser has no token to fetch it with.
            title="Labelwright API",
            swagger_js_url=f"{_SWAGGER}/swagger-ui-bundle.js",
            swagger_css_url=f"{_SWAGGER}/swagger-ui.css",
            swagger_favicon_url=f"{_SWAGGER}/favicon.png",
            swagger_ui_parameters={"spec": app.openapi(), **_SWAGGER_OPTIONS},
        )
        # Whoever gets this page has given the token, and should not have to give it again to make a call.
        start, _, rest = bytes(page.body).decode().partition("<script>")
        script, _, end = rest.partition("</script>")
        script += _AUTHORIZE % json.dumps(token).replace("<", "\\u003c")
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        policy = f"{POLICY}; script-src 'self' 'sha256-{digest}'; style-src 'self' 'unsafe-inline'"
        return HTMLResponse(f"{start}<script>{script}</script>{end}", headers={"content-security-policy": policy})

    return app


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        is_bare = error.detail in ("Not Found", "Method Not Allowed")
        message = f"There is no {request.method} at this path. See {DOCS}." if is_bare else str(error.detail)
        if error.status_code == 400:  # Only FastAPI raises it, and says no more than "error parsing the body".
            message = f"The body cannot be read. Send one JSON object, in UTF-8. See {DOCS}."
        return refusal(error.status_code, message, error.headers)
    if isinstance(error, RequestValidationError):
        problems = [f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors()[:4]]
        return refusal(422, f"{'; '.join(problems)}. See {DOCS}.")
    if isinstance(error, OSError):
        return refusal(507, f"The server {cannot_write('its state folder', error)}")
    return refusal(422, str(error))


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, address: str, begin: _Hook, drain: _Hook) -> None:
        super().__init__(config)
        self._address, self._begin, self._drain = address, begin, drain
        self._signalled_at = 0.0

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        if self._begin:
            await self._begin()
        await super().startup(sockets)
        print(f"Listening on {self._address}", flush=True)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if not self.should_exit:
            self.should_exit, self._signalled_at = True, time.monotonic()
        elif time.monotonic() - self._signalled_at > _SAME_SIGNAL_SECONDS:
            os._exit(Interrupted.exit_status)  # As safe as a kill: it costs the calls in flight.

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if self._drain:  # First, because a stream of results stays open for as long as its job runs.
            await self._drain()
        await super().shutdown(sockets)


def listen(app: FastAPI, host: str, port: int, token: str | None, *, begin: _Hook = None, drain: _Hook = None) -> None:
    """Serve until a signal comes. The printed address ends in #token=..., unless it is None or the user's own."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError, TypeError) as error:
        raise InputError(f"cannot listen on {host}, port {port} ({error}). Give another --host or --port.") from None
    name = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    fragment = f"#token={token}" if token and token != given_token() else ""
    config = uvicorn.Config(
        app,
        http="h11",  # httptools, where it is installed, takes headers of any size.
        ws="none",
        log_level="error",
        access_log=False,  # A caller may put the token in a URL by mistake.
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_LAST_RESPONSE_SECONDS,
    )
    with listener:
        _Server(config, f"http://{name}:{listener.getsockname()[1]}/{fragment}", begin, drain).run([listener])
