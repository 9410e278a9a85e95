"""Results as a DataFrame, for a caller who has brought one."""

import sys
from typing import Any

from labeler.tasks.replies.schema import as_json
from labeler.tasks.task import Row


def as_frame(frame: Any, records: list[Row], output_fields: list[str], *, is_masked: bool) -> Any:
    """Named as the columns of a CSV output are. Which columns there are does not depend on which rows failed."""
    pandas = sys.modules["pandas"]
    outputs = [as_json(record["output"]) for record in records]
    columns = {"status": [record["status"] for record in records]}
    for name in output_fields:
        columns[f"output.{name}"] = [output.get(name) if isinstance(output, dict) else None for output in outputs]
    if not output_fields:
        columns["output"] = outputs
    others = [key for record in records for key in record if key not in ("id", "input", "status", "output")]
    for name in dict.fromkeys([*(key for key in others if key not in ("reason", "raw_reply")), "reason", "raw_reply"]):
        columns[name] = [record.get(name) for record in records]
    inputs = pandas.DataFrame([record["input"] for record in records]) if is_masked or frame.ndim == 1 else frame
    return pandas.concat(
        [inputs.reset_index(drop=True).add_prefix("input."), pandas.DataFrame(columns)], axis=1
    ).set_axis(frame.index)
