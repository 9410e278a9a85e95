"""`labeler export`: from its flags to a format. Only a dataset needs the `parquet` extra."""

import os
from argparse import Namespace

from labeler.exports.columns import Columns
from labeler.exports.form import Form
from labeler.exports.messages import ROLES, Chats
from labeler.exports.spans import Conll, Offsets
from labelwright.errors import InputError, missing_extra
from labelwright.flags import user_path
from labelwright.settings import Settings

_FORMS = {form.name: form for form in (Form, Columns, Offsets, Conll)}
_CONLL_ENDINGS = (".conll", ".bio", ".iob", ".iob2")
_FOR_A_DATASET = ("gold", "gold_field", "field", "labelled_by", "group_field", "seed")


def form_of(arguments: Namespace, settings: Settings) -> Form:
    path = user_path(arguments.output)
    name = arguments.format or (Conll.name if path.suffix.lower() in _CONLL_ENDINGS else Form.name)
    if name != "hf" and (given := [flag for flag in _FOR_A_DATASET if getattr(arguments, flag) is not None]):
        raise InputError(f"--{given[0].replace('_', '-')} is for --format hf. Give that too, or leave it out.")
    if name != "hf" and arguments.output.endswith(("/", os.sep)):
        raise InputError(f"{arguments.output} names a folder. Name a file, or give --format hf.")
    templates = {role: text for role in ROLES if (text := getattr(arguments, role)) is not None}
    if templates or arguments.messages:
        if arguments.format:
            raise InputError(f"chat messages are a format of their own. Leave out --format {name}.")
        return Chats(path, templates)
    if name != "hf":
        return _FORMS[name](path)
    if arguments.labelled_by and not (arguments.gold or arguments.gold_field):
        raise InputError("--labelled-by is for --gold and --gold-field. Each review records who made it.")

    try:
        from labeler.exports.card import Auditing
        from labeler.exports.dataset import Dataset
    except ModuleNotFoundError as error:
        raise missing_extra("parquet", error) from None
    auditing = Auditing(arguments.gold, arguments.gold_field, arguments.field or (), arguments.labelled_by)
    return Dataset(path, settings, arguments.group_field, auditing)
