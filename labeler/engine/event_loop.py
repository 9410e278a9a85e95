"""The loop and the collector's pace, in a process that is ours to tune."""

import asyncio
import gc
import sys
from collections.abc import Coroutine
from typing import Any


def new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


def collect_less_often() -> None:
    """Rows make many short-lived objects and few cycles, so the collector's usual pace only costs CPU."""
    if not gc.get_freeze_count():
        gc.freeze()
    gc.set_threshold(20_000)


def run_to_end(coroutine: Coroutine[Any, Any, None]) -> None:
    collect_less_often()
    with asyncio.Runner(loop_factory=new_loop) as runner:
        runner.run(coroutine)
