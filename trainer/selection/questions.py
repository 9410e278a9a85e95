"""A task's output as a list of choices, each among the values that its schema lists."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from labelwright.schemas.common import Schema
from trainer.data.task_fields import Declared, declared_in

Classes = NDArray[np.intp]


@dataclass(frozen=True)
class Question:
    """One choice that an output makes: a field's value or, for a field that lists labels, whether it has `item`."""

    path: Sequence[str]
    options: Sequence[Any]
    item: tuple[Any] | None = None

    @classmethod
    def all_of(cls, schema: Schema) -> list[Self]:
        questions = []
        for name, field in closed_fields(schema).items():
            path = name.split(".")[1:]
            if field.is_list:
                questions += [cls(path, [False, True], (option,)) for option in field.options]
            else:
                questions.append(cls(path, [*field.options, None]))
        return questions

    def classes(self, outputs: Sequence[Any]) -> Classes:
        places = {json.dumps(option): n for n, option in enumerate(self.options)}
        return np.array([places.get(json.dumps(self._value(each)), len(places) - 1) for each in outputs], np.intp)

    def name_of(self, place: int) -> str | None:
        """Words for one of its options, if there are any that a text of it might resemble."""
        option = self.options[place]
        is_yes = option is True or (isinstance(option, str) and option.lower() == "yes")
        name = (self.item[0] if self.item else [None, *self.path][-1]) if is_yes else option
        return name.replace("_", " ") if isinstance(name, str) else None

    def _value(self, value: Any) -> Any:
        for key in self.path:
            value = value.get(key) if isinstance(value, dict) else None
        return self.item[0] in (value or ()) if self.item else value


def closed_fields(schema: Schema) -> dict[str, Declared]:
    """Those that list their values, by their dotted names in a label line."""
    fields = {name: field for name, field in declared_in(schema).items() if field.options}
    is_bare = "output" in fields and "output" not in schema.get("properties", ())
    return {name if is_bare else f"output.{name}": field for name, field in fields.items()}
