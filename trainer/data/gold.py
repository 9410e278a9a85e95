"""Labels by people: a file of them is laid over a table's own, which are kept as what the teacher said."""

from collections.abc import Sequence
from dataclasses import replace
from unicodedata import normalize

from labelwright.errors import InputError
from labelwright.student import Example
from labelwright.terminal import notice
from trainer.data.examples import some

NO_GOLD_FOR_TURNS = "--gold is for a table. To correct turns, answer them in `labeler review`."


def with_gold(examples: Sequence[Example], gold: Sequence[tuple[str, Example]], name: str) -> list[Example]:
    """`gold` holds each row of the file called `name`, with where it stands. One that matches no text is added."""
    answers: dict[str, tuple[str, Example]] = {}
    for where, row in gold:
        first, earlier = answers.setdefault(_text_of(row), (where, row))
        if earlier.labels != row.labels:
            ours, theirs = (some(sorted(each.labels)) or "no label" for each in (row, earlier))
            raise InputError(f"{where} gives {ours} to a text that has {theirs} at {first}. Keep one of them.")
    if not answers:
        raise InputError(f"{name} has no labelled rows. Fill in its labels, or check the path.")
    unmatched, merged = dict(answers), []
    for row in examples:
        if (text := _text_of(row)) not in answers:
            merged.append(row)
            continue
        answer, taught = answers[text][1], row.taught if row.gold else row.labels
        # A text's copies are one draw.
        merged.append(
            replace(
                row,
                labels=answer.labels,
                labelled_by=answer.labelled_by,
                taught=taught,
                gold="sample" if unmatched.pop(text, None) else "chosen",
            )
        )
    matched = len(answers) - len(unmatched)
    notice(f"{name}: {matched:,} of its {len(answers):,} texts have a label in the table too. The others are added.")
    return merged + [replace(row, gold="sample", ids={"id": f"gold-{row.ids['id']}"}) for _, row in unmatched.values()]


def _text_of(row: Example) -> str:
    texts = [*(text for _, text in row.passage.context), row.passage.text]
    return "\0".join(" ".join(normalize("NFC", text).casefold().split()) for text in texts)
