"""Labelled rows and new rows, of a table or of dialogues, as a student reads them."""

from labelwright.student import Manifest
from trainer.data.tables import Table
from trainer.data.turns import Turns


def rows_of(model: Manifest) -> Table | Turns:
    """The kind of rows that a model reads."""
    return Table(model.fields, model.outputs) if model.fields else Turns(model.context_turns)
