"""From a request to a student's answers. No provider is called."""

from labeler.runs.students import LoadedStudent
from labeler.web.students.bodies import MOST_ROWS, Candidates, Predictions, Question, Ranking
from labelwright.chats.pasted import pasted_chat
from labelwright.errors import InputError
from labelwright.esconv.dialogues import messages_so_far, placed
from labelwright.schemas.common import Row


async def predict(student: LoadedStudent, asked: Question) -> Predictions:
    fields, messages = student.manifest.fields, None
    if asked.text is not None and not asked.text.strip():
        raise InputError("`text` is blank, so any label would be made up. Type something.")
    if asked.rows:
        rows = asked.rows
    elif not fields:
        rows = [chat := _chat(asked)]
        if asked.text is not None:
            chat["messages"].append({"role": "assistant", "content": asked.text})
        messages = chat["messages"] if asked.transcript else None
    elif asked.text is None:
        raise InputError("this student learned from a table, and reads no conversation. Give `text` or `rows`.")
    elif asked.context and not fields.context:
        raise InputError("this student learned to read no context. Leave `context` out.")
    else:
        others = dict.fromkeys(fields.more_texts, "") | (
            {fields.context: asked.context or ""} if fields.context else {}
        )
        rows = [others | {fields.text: asked.text}]
    predictions = await student.predict(rows, MOST_ROWS + 1)
    if len(predictions) > MOST_ROWS:
        raise InputError(f"there are over {MOST_ROWS:,} replies to score. Send them in smaller parts.")
    if not predictions:
        raise InputError("there is no reply by the assistant to score. Add one, such as `Assistant: That is hard.`")
    return Predictions(predictions=predictions, messages=messages)


async def rerank(student: LoadedStudent, asked: Candidates) -> Ranking:
    student.require_detector()
    ranked = await student.rerank_row(_chat(asked) | {"candidates": asked.candidates}, "the body")
    return Ranking(best=ranked[0]["text"], passed=ranked[0]["passed"], candidates=ranked)


def _chat(asked: Question | Candidates) -> Row:
    if asked.transcript is None:
        said = [{"role": "user", "content": asked.context}] if asked.context else []
        return {"messages": asked.messages or said, "situation": asked.situation}
    with placed("the conversation"):
        row = pasted_chat(asked.transcript)
        messages = [{"role": message.role, "content": message.said} for message in messages_so_far(row)]
    return {"messages": messages, "situation": asked.situation or row.get("situation")}
