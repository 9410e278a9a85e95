"""Prometheus metrics. The counters start at zero with the process, and no label names a job."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class Metrics:
    def __init__(self) -> None:
        registry = self.registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.jobs = Gauge("labeler_jobs", "Jobs on disk.", ["state"], registry=registry)
        self.in_flight = Gauge("labeler_calls_in_flight", "Calls to the provider now.", registry=registry)
        self.limit = Gauge("labeler_limit_per_minute", "The limit; NaN until known.", ["unit"], registry=registry)
        self.rows = Counter("labeler_rows", "Results written.", ["status"], registry=registry)
        self.calls = Counter("labeler_calls", "Calls sent, retries included.", registry=registry)
        self.throttled = Counter("labeler_throttled_calls", "Calls that met a 429.", registry=registry)
        self.tokens = Counter("labeler_tokens", "Tokens billed.", ["direction"], registry=registry)
        self.dollars = Counter("labeler_spend_dollars", "Of calls whose price is known.", registry=registry)
        self.responses = Histogram(
            "labeler_http_response_seconds", "Until a response starts.", ["route", "status"], registry=registry
        )


class Timing:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._responses = app, metrics.responses

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()

        async def send_timed(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "name", None) or "none"
                self._responses.labels(route, message["status"]).observe(time.perf_counter() - began)
            await send(message)

        await self._app(scope, receive, send_timed)
