"""One runner takes a job's rows in rounds, and each output has one readable record."""

import asyncio
import json
from pathlib import Path

from labeler.engine.questions import Request
from labeler.runs.job import Mode, open_job
from labeler.runs.plan import Plan
from labeler.runs.runner import Sink
from labeler.runs.sinks import FileSink
from labeler.runs.state.files import JobFiles, Memory
from labeler.tasks.task import Labelled, Task
from labelwright.settings import load_settings
from tests.workspace import KEY, TASK, write_jsonl


class Joke(Task):
    """It reads no field: its rows differ only by which of the equal requests each makes."""

    asked = 0

    async def label(self, row, ask):
        self.asked += 1
        return Labelled(await ask(Request([{"role": "user", "content": "Joke."}], None, 1, 50, self.asked), str))


class Kept(dict, Sink):
    add = dict.__setitem__


def test_rounds_of_rows_with_no_field_share_a_journal_a_ledger_and_a_sink(ws):
    provider = ws.provider(script=lambda call: f"Joke {call.attempt}")

    async def in_rounds():
        settings, task, sink = load_settings(Path("config.yaml")), Joke(), Kept()
        async with open_job(JobFiles(Path("jobs"), "jokes"), Memory(), settings, Mode()) as job:
            for numbers in ([1, 2], [3, 4, 5]):
                run = await job.runner.run(Plan.of_rows(task, [(n, {}) for n in numbers]), sink, job.observers)
        return sink, run

    lines, run = asyncio.run(in_rounds())
    assert sorted(line["id"] for line in lines.values()) == [1, 2, 3, 4, 5]
    assert sorted(line["output"] for line in lines.values()) == [f"Joke {n}" for n in range(1, 6)]
    assert (run.state, run.tally.done, run.ledger.total().calls) == ("finished", 3, 5)
    assert (asyncio.run(in_rounds())[0], len(provider.calls)) == (lines, 5)


def test_a_file_gets_the_lines_of_every_round(ws):
    ws.provider()

    async def in_rounds():
        task, sink = Joke(), FileSink(Path("out.jsonl"), None, None)
        async with open_job(
            JobFiles(Path("jobs"), "jokes"), Memory(), load_settings(Path("config.yaml")), Mode()
        ) as job:
            for numbers in ([2, 4], [1, 3]):
                await job.runner.run(Plan.of_rows(task, [(n, {}) for n in numbers]), sink)

    asyncio.run(in_rounds())
    assert [line["id"] for line in ws.output()] == [1, 2, 3, 4]


def test_a_record_holds_the_task_as_it_was_with_model_dates_and_cost_but_no_key_and_no_row(ws):
    provider = ws.provider()
    write_jsonl("rows.jsonl", [{"text": "A private row"}])
    ws.configure(llm={"model": "gpt-6-luna", "extra_body": {"top_p": 0.5, "gateway": {"api_key": KEY}}})
    ws.task(examples=[{"input": {"text": "A private example"}, "output": {"label": "positive"}}])
    ws.run()
    first_cost = provider.billed_dollars()
    ws.task(user="Edited: {{ text }}")
    Path("out.jsonl").write_text(Path("out.jsonl").read_text() + "\n")
    ws.run()
    text = Path(".out.jsonl.stamp").read_text()
    record = json.loads(text)
    assert (KEY in text, "private" in text) == (False, False)
    assert (record["keys"]["user"], record["output_schema"]) == ("Edited: {{ text }}", TASK["schema"])
    assert (record["model"], record["parameters"]["top_p"], record["cost"]["calls"]) == ("gpt-6-luna", 0.5, 2)
    assert Path("checkpoints_jsonl/reviews.status.json").stat().st_mode & 0o077 == 0
    assert record["started_at"] <= record["finished_at"]
    earlier = record["kept"]["out.earlier-1.jsonl"]
    assert (earlier["keys"]["user"], round(earlier["cost"]["usd"] - first_cost, 9)) == (TASK["user"], 0)
