"""Keeps labels and prompts as they are written, where YAML would turn them into numbers or cut them short."""

import re
from itertools import pairwise

from yaml import MappingNode, Node, ScalarNode, SequenceNode

TEXT = "tag:yaml.org,2002:str"

_INTEGER, _FLOAT, _NULL, _TRUTH = (f"tag:yaml.org,2002:{name}" for name in ("int", "float", "null", "bool"))
_PROMPTS = {"system", "user", "description", "title"}
# Under these keys, at any depth, a value is shown to the model.
_SHOWN = {"enum", "const", "default", "example", "examples"}
# Where a task lists its labels, with or without their meanings.
_LISTS_LABELS = {
    (*within, key)
    for within in ((), ("steps",), ("generate", "judge"))
    for key in ("labels", "tags", "scale", "entities")
}
_OTHER_BASE = re.compile(r"[+-]?(0[0-9_xb].*|.*:.*)")
# A comment's sign is followed by a space, and a hashtag's is not.
_HASHTAG = re.compile(r"[ \t]*+(\r?\n[ \t]++)?(#[^\s#]\S{0,30})")
# One space after a text, the sign may still be a word of it.
_SIGN = re.compile(r" ()(#[^\r\n]*)")
_GOES_ON = re.compile(r"##|.*\{[{%]|# (?:of|signs?|symbols?|characters?|\d+)\b")
_UNFINISHED = re.compile(r"(?i)(?:\b(?:the|an?|any|each|every|with|by|of|for|as|and|or|use)|,)\Z")
_THOUSANDS = re.compile(r"(?<![\d.])[1-9]\d{0,2},(\d{3})(?!\d)")
# What a word processor, a web page or an Asian keyboard puts in the place of YAML's own spaces, quotes and commas.
_ODD_EDGE = re.compile(r"\A[\s\ufeff]|\s\Z|\A[\u2018\u201c].*[\u2019\u201d]\Z")
_ODD_COMMA = re.compile("[\uff0c\u3001]")

Keys = tuple[str, ...]


class Unclear(Exception):
    def __init__(self, node: Node, problem: str) -> None:
        super().__init__(problem)
        self.line = node.end_mark.line + 1


def is_prompt(keys: Keys) -> bool:
    if keys[:-1] in _LISTS_LABELS:
        return True
    return bool(keys) and keys[-1] in _PROMPTS and keys[-2:-1] != ("properties",) and "extra_body" not in keys


def _is_shown(keys: Keys) -> bool:
    """A schema's field may have any name, so the key after `properties` says nothing."""
    pairs = zip(("", *keys), keys, strict=False)
    return keys in _LISTS_LABELS or any(key in _SHOWN and before != "properties" for before, key in pairs)


class AsWritten:
    def __init__(self, text: str) -> None:
        self._text = text
        self._seen: set[tuple[int, bool]] = set()

    def keep(self, node: Node, keys: Keys, indent: int = -1, is_numeric: bool = False) -> None:
        """`is_numeric` is whether the schema beside it says that it is a number."""
        is_shown = _is_shown(keys)
        if (id(node), is_shown) in self._seen:  # An alias.
            return
        self._seen.add((id(node), is_shown))
        if keys in _LISTS_LABELS:
            self._keep_listed(node)
        if isinstance(node, MappingNode):
            self._keep_mapping(node, keys)
        elif isinstance(node, SequenceNode):
            for item in node.value if keys[-1:] in (("enum",), ("required",)) else ():
                _refuse_lookalikes(item, is_whole_list=bool(node.flow_style) and len(node.value) == 1)
            if keys[-1:] == ("enum",):
                self._refuse_split_labels(node)
                if not is_numeric:
                    _keep_truths(node.value)
                    _keep_labels(node.value)
            for item in node.value:
                self.keep(item, keys, node.start_mark.column, is_numeric or keys[-1:] == ("enum",))
        elif isinstance(node, ScalarNode) and node.style is None:
            self._refuse_hashtag(node, keys, indent)
            if _is_number(node) and self._text[node.start_mark.index] != "!":
                is_word = (is_prompt(keys) and not is_shown) or keys[-1:] == ("required",)
                if is_numeric and is_shown and _OTHER_BASE.fullmatch(node.value):
                    raise Unclear(
                        node, f"{node.value} is not a plain number. Write it as one, or make the type string."
                    )
                if (
                    is_word
                    or _OTHER_BASE.fullmatch(node.value)
                    or (is_shown and not is_numeric and _is_respelled(node))
                ):
                    node.tag = TEXT

    def _keep_listed(self, node: Node) -> None:
        """Each label is text, `null` too, unless all are plain whole numbers, or they are true and false."""
        if isinstance(node, MappingNode):
            for key, _ in node.value:
                key.tag = TEXT if _is_plain(key) and key.value != "<<" else key.tag
        elif isinstance(node, SequenceNode):
            if not any(isinstance(item, MappingNode) for item in node.value):
                self._refuse_split_labels(node)
            labels = list(filter(_is_plain, node.value))
            are_numbers = all(label.tag == _INTEGER and not _is_respelled(label) for label in node.value)
            are_flags = sorted(label.value.lower() for label in labels) == ["false", "true"] and len(node.value) == 2
            for label in labels:
                _refuse_lookalikes(label, is_whole_list=bool(node.flow_style) and len(node.value) == 1)
                label.tag = label.tag if are_numbers or are_flags else TEXT
        elif not node.value:  # A key that was left blank is a slip, and a program's null is not.
            node.tag = TEXT

    def _keep_mapping(self, node: MappingNode, keys: Keys) -> None:
        types = _types(node)
        last: Node | None = None
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                continue
            _refuse_lookalikes(key)
            if _is_number(key):
                key.tag = TEXT
            if node.flow_style and last and last.tag == TEXT and value.end_mark.index <= self._after(key):
                problem = (
                    f"the comma before '{key.value[:40]}' ends the text '{last.value[-40:]}'. Put it all in quotes."
                )
                raise Unclear(key, problem)
            if types == {"string"} and key.value in ("enum", "const", "default"):
                for label in value.value if isinstance(value, SequenceNode) else [value]:
                    label.tag = TEXT if _is_number(label) or label.tag == _TRUTH else label.tag
            is_numeric = bool(types & {"number", "integer"}) and "string" not in types
            self.keep(value, (*keys, key.value), key.start_mark.column, is_numeric)
            last = value

    def _after(self, key: Node) -> int:
        """Where a key's colon would stand."""
        position = int(key.end_mark.index)
        while self._text[position : position + 1] in (" ", "\t", "\r", "\n"):
            position += 1
        return -1 if self._text[position : position + 1] == ":" else position

    def _refuse_split_labels(self, labels: SequenceNode) -> None:
        pairs = list(pairwise(labels.value)) if labels.flow_style else []
        is_spaced = any(right.start_mark.index > left.end_mark.index + 1 for left, right in pairs)
        for left, right in pairs:
            written = self._text[left.start_mark.index : right.end_mark.index]
            found = _is_plain(left) and _is_plain(right) and _THOUSANDS.search(written)
            # `[100,200,300]` is three numbers.
            if found and (is_spaced or found[1].startswith("0") or TEXT in (left.tag, right.tag)):
                raise Unclear(left, f"the comma in '{written[:60]}' starts another label. Put each in quotes.")
        for label in labels.value:
            if isinstance(label, MappingNode) and len(label.value) == 1 and self._text[label.start_mark.index] != "{":
                key = label.value[0][0]
                raise Unclear(
                    key, f"the colon after '{str(key.value)[:40]}' makes the label an object. Put it in quotes."
                )

    def _refuse_hashtag(self, node: ScalarNode, keys: Keys, indent: int) -> None:
        """After a single word or a number that is no prompt, such as `model: mini #cheap`, it can only be a comment."""
        if not (found := _HASHTAG.match(self._text, node.end_mark.index) or self._sign_in_text(node, keys)):
            return
        is_words = is_prompt(keys) or (node.tag in (TEXT, _NULL) and (" " in node.value or _is_shown(keys)))
        is_continued = not found[1] or len(found[1].lstrip("\r\n")) > indent
        if is_words and is_continued and not (node.tag == _NULL and node.value):
            raise Unclear(
                node,
                f"YAML would drop the rest of the line from '{found[2][:40]}'. Put the whole text in quotes or, "
                "if that is a comment, put two spaces before its # and one after it.",
            )

    def _sign_in_text(self, node: ScalarNode, keys: Keys) -> re.Match[str] | None:
        """As in `Treat the # sign as a number.`, where the sentence ends only after the sign."""
        if not (node.value and (is_prompt(keys) or _is_shown(keys))):
            return None
        if not (found := _SIGN.match(self._text, node.end_mark.index)):
            return None
        is_ended_later = is_prompt(keys) and node.value[-1].isalnum() and found[2].rstrip()[-1] in ".?!:。"
        is_unfinished = " " in node.value and _UNFINISHED.search(node.value[-8:])
        return found if is_ended_later or is_unfinished or _GOES_ON.match(found[2]) else None


def _refuse_lookalikes(name: Node, *, is_whole_list: bool = False) -> None:
    """A key would land at another level, and a label would be offered to the model as it stands."""
    if not (isinstance(name, ScalarNode) and name.style is None):
        return
    if odd := _ODD_EDGE.search(name.value) or (is_whole_list and _ODD_COMMA.search(name.value)):
        raise Unclear(
            name,
            f"{name.value[:40]!r} holds U+{ord(odd[0][0]):04X}, which YAML takes for a letter. Type a plain space, "
            "quote or comma there or, if it is meant, put it all in quotes.",
        )


def _types(schema: MappingNode) -> set[str]:
    for key, value in schema.value:
        if key.value == "type":
            named = value.value if isinstance(value, SequenceNode) else [value]
            return {each.value for each in named if isinstance(each, ScalarNode)} - {"null"}
    return set()


def _is_number(node: Node) -> bool:
    return isinstance(node, ScalarNode) and node.tag in (_INTEGER, _FLOAT)


def _is_plain(node: Node) -> bool:
    return isinstance(node, ScalarNode) and node.style is None


def _is_respelled(node: Node) -> bool:
    """Whether the number would reach the model in another spelling."""
    try:
        return bool(str((int if node.tag == _INTEGER else float)(node.value)) != node.value)
    except ValueError:
        return True


def _keep_truths(labels: list[Node]) -> None:
    """Among other words, `TRUE` and `NULL` are words too. JSON's own `true` and `null` are sent as written."""
    truths = [label for label in labels if label.tag == _TRUTH and label.value.lower() in ("true", "false")]
    if any(label.tag in (TEXT, _TRUTH) and label not in truths for label in labels):
        words = truths if not all(label.value.islower() for label in truths) else []
        for label in [*words, *(label for label in labels if label.tag == _NULL and label.value == "NULL")]:
            label.tag = TEXT


def _keep_labels(labels: list[Node]) -> None:
    """If one label must be text then all are, since the reply `1.10` would pass for the number `1.1`."""
    numbers = list(filter(_is_number, labels))
    if not (respelled := list(filter(_is_respelled, numbers))):
        return
    is_scale = all(label in numbers or label.tag == _NULL for label in labels) and not any(
        _OTHER_BASE.fullmatch(label.value) or not label.value[-1].isdigit() for label in numbers
    )
    if is_scale and len({float(label.value.replace("_", "")) for label in numbers}) == len(numbers):
        if label := next((label for label in respelled if label.tag == _FLOAT and label.value.endswith("0")), None):
            number = float(label.value.replace("_", ""))
            raise Unclear(
                label,
                f"the model would be offered {number} for {label.value}. Write {number}, or put the labels in quotes.",
            )
        return
    for label in numbers:
        label.tag = TEXT
