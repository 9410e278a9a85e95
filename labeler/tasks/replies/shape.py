"""What a schema expects at each place, and the one value there that a near miss can stand for."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from labeler.engine.questions import Invalid
from labeler.tasks.replies.schema_parts import alternatives, types_of
from labelwright.files import parse_json
from labelwright.schemas.common import Schema

# Under any other name, such as `input` or `example`, an object may be something else than the answer.
_WRAPPERS = {"answer", "finalanswer", "result", "results", "output", "response", "reply", "json", "data", "value"}
_WRAPPERS |= {"label", "labels", "items", "classification", "properties", "arguments", "parameters"}
# What stands beside the answer in a tool call, or in a schema that the model filled in.
_BESIDE = {"name", "type", "title", "description", "required", "additionalProperties", "$schema"}
_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d_])[\s_-]+(?=[^\W_])")
_NUMBER = re.compile(r"[+-]?[0-9]{1,15}(\.[0-9]{1,15})?")
_TRUTHS = {"true": True, "false": False, "yes": True, "no": False}


def folded(text: str) -> str:
    """Without case, emphasis, a full stop or gaps between words. Signs stay, since `B-` is not `B`."""
    return _BETWEEN_WORDS.sub("", unicodedata.normalize("NFC", text).strip(" \t\r\n\"'`*").rstrip(".").casefold())


def meaning(value: Any) -> Any:
    """Equal for `4` and `"4"`, and for `true` and `"True"`, but not for `1` and `true`."""
    if isinstance(value, str):
        text = folded(value)
        return float(text) if _NUMBER.fullmatch(text) else text
    return str(value).lower() if isinstance(value, bool) else "null" if value is None else value


class Shape:
    """Where the schema offers alternatives, it stands for all of them. The validator has the last word."""

    def __init__(self, root: Schema, parts: list[Any] | None = None) -> None:
        self.root = root
        self._parts = [choice for part in ([root] if parts is None else parts) for choice in alternatives(part, root)]

    @cached_property
    def fields(self) -> dict[str, "Shape"]:
        found = defaultdict(list)
        for part in self._parts:
            for name, child in part.get("properties", {}).items():
                found[name].append(child)
        return {name: Shape(self.root, children) for name, children in found.items()}

    @cached_property
    def _items(self) -> "Shape":
        return Shape(
            self.root, [part["items"] for part in self._parts if "items" in part and "prefixItems" not in part]
        )

    @cached_property
    def _others(self) -> "Shape":
        """What the keys that are no fields hold, where the schema means there to be some."""
        others = [part.get("additionalProperties") for part in self._parts]
        others += [child for part in self._parts for child in part.get("patternProperties", {}).values()]
        others += [{} for part in self._parts if "object" in types_of(part) and not part.get("properties")]
        return Shape(self.root, [other for other in others if isinstance(other, dict)])

    @cached_property
    def _types(self) -> set[str]:
        """Those of which any value will do."""
        types = {name for part in self._parts if not part.keys() & {"enum", "const"} for name in types_of(part)}
        return types | {"object"} if self.fields else types

    @cached_property
    def _options(self) -> dict[Any, list[Any]]:
        listed = [
            each for part in self._parts for each in ([part["const"]] if "const" in part else part.get("enum", ()))
        ]
        listed += [True, False] * ("boolean" in self._types) + [None] * ("null" in self._types)
        options = defaultdict(list)
        for option in dict.fromkeys((type(each), each) for each in listed if not isinstance(each, dict | list)):
            options[meaning(option[1])].append(option[1])
        return dict(options)

    @cached_property
    def _names(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for name in self.fields:
            names[folded(name)].append(name)
        return dict(names)

    @cached_property
    def _wrappers(self) -> set[str]:
        return _WRAPPERS | {folded(str(part["title"])) for part in self._parts if "title" in part}

    @cached_property
    def words(self) -> set[str]:
        """The texts that the schema lists."""
        return {each for options in self._options.values() for each in options if isinstance(each, str) and each}

    def labels_in(self, value: Any) -> Iterator[tuple[Any, "Shape"]]:
        """Each choice, flag or number in an answer, with the shape of its place."""
        if isinstance(value, dict):
            for key, item in value.items():
                yield from self.fields.get(key, self._others).labels_in(item)
        elif isinstance(value, list):
            for item in value:
                yield from self._items.labels_in(item)
        elif self._is_label or isinstance(value, int | float):
            yield value, self

    @property
    def takes_lists(self) -> bool:
        return "array" in self._types

    @property
    def takes_scalars(self) -> bool:
        return not self._types & {"object", "array"}

    @property
    def _is_label(self) -> bool:
        return bool(self._options.keys() - {meaning(None)})

    @property
    def _has_default(self) -> bool:
        return any(part.get("default") not in (None, "", [], {}) for part in self._parts)

    def is_field(self, key: str) -> bool:
        return folded(key) in self._names

    def allows(self, text: str) -> bool:
        """Whether it is one of the values that the schema lists."""
        return text in self.choices(text)

    def knows(self, value: Any) -> bool:
        """Whether every key in it is a field, so that a validator's word on it is enough."""
        if type(value) is list:
            return not self._items.fields or all(map(self._items.knows, value))
        if type(value) is not dict or not (fields := self.fields):
            return True
        for key, item in value.items():
            if key not in fields or (type(item) in (dict, list) and item and not fields[key].knows(item)):
                return False
        return bool(value)

    def resembles(self, value: Any) -> bool:
        """Whether it is meant as an answer, or holds one, be it valid or not."""
        if isinstance(value, list):
            return self.takes_lists or any(isinstance(item, dict) and self.resembles(item) for item in value)
        if not isinstance(value, dict):
            return self.takes_scalars
        if self._is_repeated_by(value):
            return False
        if not self.fields or any(map(self.is_field, value)):
            return True
        return any(isinstance(item, dict | list) and self.resembles(item) for item in value.values())

    def _is_repeated_by(self, value: dict[str, Any]) -> bool:
        return bool(value) and (value == self.root or value.get("properties", 0) == self.root.get("properties", 1))

    def answer_in(self, value: Any) -> Any:
        """A whole reply's value, fitted. A bare label stands for the object whose only field it is."""
        if isinstance(value, dict) and self._is_repeated_by(value):
            raise Invalid("the reply repeats the schema, and does not fill it in")
        if len(self.fields) == 1 and not isinstance(value, dict | list | None) and self._types == {"object"}:
            [(name, field)] = self.fields.items()
            if len(found := field.choices(value)) == 1:
                return {name: found[0]}
        return self._fitted(value)

    def _fitted(self, value: Any) -> Any:
        if not self._parts:
            return value
        if isinstance(value, dict):
            return self._fitted_object(value)
        if isinstance(value, list):
            if self.takes_lists:
                items = [self._items._fitted(item) for item in value]
                is_set = self._items._is_label and any(part.get("uniqueItems") for part in self._parts)
                return list({repr(item): item for item in items}.values()) if is_set else items
            return self._fitted(value[0]) if len(value) == 1 and (self.fields or self._is_label) else value
        if (
            isinstance(value, str)
            and value.startswith(("{", "["))
            and not (self.takes_scalars or "string" in self._types)
        ):
            with suppress(ValueError):
                return self._fitted(unrepeated(value, parse_json(value)))
        found = self.choices(value)
        if (
            not found
            and self.takes_lists
            and self._items._is_label
            and value is not None
            and "string" not in self._types
        ):
            found = [[item] for item in self._items.choices(value)]
        return found[0] if len(found) == 1 else value

    def choices(self, value: Any) -> list[Any]:
        """The allowed values that it may stand for. None are needed where any text will do."""
        if value is None or (isinstance(value, str) and "string" in self._types):
            return []
        meant = meaning(value)
        found = self._options.get(meant, [])
        if isinstance(value, str):  # As texts, `1.10` and `1.1` are two codes.
            found = [each for each in found if not isinstance(each, str) or folded(each) == folded(value)]
        if found:
            return [value] if any(type(each) is type(value) and each == value for each in found) else found
        if "boolean" in self._types and meant in _TRUTHS:
            return [_TRUTHS[meant]]
        if self._types & {"integer", "number"} and isinstance(meant, int | float):
            return [int(meant) if isinstance(value, str) and meant % 1 == 0 else meant]
        return []

    def _fitted_object(self, value: dict[str, Any]) -> Any:
        inner = [key for key in value if key not in _BESIDE]
        is_map = bool(self._others._parts)
        is_wrapper = len(inner) == 1 and folded(inner[0]) in self._wrappers and not any(map(self.is_field, value))
        if is_wrapper and not is_map:
            unwrapped = self._fitted(value[inner[0]])
            if isinstance(unwrapped, dict) if self.fields else "string" not in self._types:
                return unwrapped
        fitted: dict[str, Any] = {}
        for key, item in value.items():
            names = [] if key in self.fields or is_map else self._names.get(folded(key), [])
            name = names[0] if len(names) == 1 else key
            item = self.fields.get(name, self._others)._fitted(item)
            if fitted.setdefault(name, item) != item:
                raise _given_twice(name)
        return fitted

    def refuse_gaps(self, value: Any, *, is_whole: bool = True) -> None:
        """A validator passes over keys that it does not know, and would let a default stand for what they hold."""
        if isinstance(value, list):
            for item in value:
                self._items.refuse_gaps(item, is_whole=False)
        if not (isinstance(value, dict) and self.fields):
            return
        absent = {name: field for name, field in self.fields.items() if name not in value}
        strays = [] if self._others._parts else [key for key in value if key not in self.fields]
        if strays and absent:
            raise Invalid(f"'{strays[0][:60]}' is not a field, and these are missing: {', '.join(absent)[:300]}")
        if is_whole and not value and any(field._has_default or field._is_label for field in absent.values()):
            raise Invalid(f"the reply gives none of the fields {', '.join(absent)[:300]}")
        for name in value.keys() & self.fields.keys():
            self.fields[name].refuse_gaps(value[name], is_whole=False)


def unrepeated(text: str, value: Any) -> Any:
    """The value that `text` was parsed to. A parser keeps the last of two values under one key, and says nothing."""
    if text.count(":") > (len(value) if type(value) is dict else 0):
        _PAIRS.decode(text)
    return value


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    whole = dict(pairs)
    if len(whole) < len(pairs):
        for key, value in pairs:
            if whole[key] != value:
                raise _given_twice(key)
    return whole


def _given_twice(key: str) -> Invalid:
    return Invalid(f"the reply gives two values for {key[:60]!r}")


_PAIRS = json.JSONDecoder(object_pairs_hook=_refuse_repeats, parse_constant=lambda _: None, strict=False)
