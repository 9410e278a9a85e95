"""A variant's cost is that of its own replies, whichever run paid for them."""

import re
import shutil
from pathlib import Path

import pytest

from labelwright.outputs.provenance import provenance_of
from tests.workspace import RUN, write_jsonl

PRICES = {"gpt-6-luna": {"input": 1000, "output": 4000}}


def cost_of(name="out.jsonl"):
    return provenance_of(Path(name)).own_cost


def test_a_variant_costs_the_same_from_the_journal_and_status_lists_each(ws):
    provider = ws.provider(latency=0.03)
    ws.configure(llm={"transport": "direct"}, prices=PRICES)
    write_jsonl("rows.jsonl", [{"text": f"item {n % 6}"} for n in range(8)])
    ws.run("--limit", 2)
    ws.run()
    first, paid = cost_of(), provider.billed_dollars(1000, 4000)
    assert (first.rows, first.calls, first.usd) == (8, 6, pytest.approx(paid))
    assert first.p95_seconds >= first.median_seconds >= 0.02

    ws.run("--set", "user=Weigh every word of this with care: {{ text }}")
    second = cost_of()
    assert (second.calls, second.usd) == (6, pytest.approx(provider.billed_dollars(1000, 4000) - paid))
    ws.run()
    assert (cost_of(), len(provider.calls)) == (first, 12)

    ws.run("--limit", 2)
    listed = re.findall(r"rows\.jsonl +8 +6 .*?\$([\d.]+) .* s +user: (\w+)", ws.labeler("status").out)
    assert listed == [(f"{first.usd:.4f}", "Review"), (f"{second.usd:.4f}", "Weigh")]

    shutil.copy("reviews.yaml", "copy.yaml")
    ws.labeler("run", "copy.yaml", *RUN[2:-1], "copy.jsonl")
    assert (cost_of("copy.jsonl"), len(provider.calls)) == (first, 12)
