"""The step that reads each generated row, and says whether to keep it."""

from typing import Any

from labeler.engine.questions import Ask, Outcome
from labeler.tasks.own.task import OwnTask
from labeler.tasks.replies.schema_parts import field_names, resolved, types_of
from labeler.tasks.replies.stand_ins import made_up
from labeler.tasks.task import Definition
from labeler.tasks.templates.template import RowError, Template
from labelwright.errors import InputError
from labelwright.schemas.common import Row
from labelwright.settings import Settings

REJECTED = "rejected by the judge"


class Judge:
    """Its templates read the row's fields, and the generated row as `output`."""

    def __init__(self, keys: dict[str, Any], definition: Definition, settings: Settings) -> None:
        where = self._where = f"{definition.path}, `judge`"
        content = {key: value for key, value in keys.items() if key != "keep_if"}
        own = Definition(definition.path, content, image_folders=definition.image_folders).with_cap(
            settings.llm.max_tokens
        )
        self.task = OwnTask(own, settings, where=where)
        if self.task.shown is not None and "output" not in self.task.shown:
            raise InputError(f"{where}: its prompt does not show the row to judge. Add {{{{ output }}}}.")
        schema = self.task.output_schema()
        self._flags = [
            name
            for name, part in resolved(schema, schema).get("properties", {}).items()
            if "boolean" in types_of(resolved(part, schema))
        ]
        self._test = None
        if test := keys.get("keep_if"):
            expression = test.strip().removeprefix("{{").removesuffix("}}")
            self._test = Template(f"{{% if {expression} %}}yes{{% endif %}}", f"{where}, `keep_if`")
            known = field_names(schema) or ["verdict"]
            if unknown := [use.path[0] for use in self._test.uses if use.path[0] not in (*known, "verdict")]:
                raise InputError(f"{where}: `keep_if` reads '{unknown[0]}', but its reply has: {', '.join(known)}.")
            try:
                self._passes(made_up(schema, 0))
            except RowError as error:
                raise InputError(f"{where}: `keep_if` fails on a reply of its schema: {error}.") from None
        elif len(self._flags) != 1:
            raise InputError(
                f"{where}: say which rows pass, as in `keep_if: score >= 4` or `keep_if: faithful and not rude`. "
                "That can be left out only if its `schema` has one boolean field, which must then be true."
            )

    def check(self, fields: Row) -> None:
        try:
            self.task.check(fields)
        except RowError as error:
            raise RowError(f"in the judge's prompt, {error}") from None

    def explain(self) -> str | None:
        self.task.explain()
        return None if self._test else f"The judge keeps a row if `{self._flags[0]}` is true. `keep_if` changes that."

    def _passes(self, verdict: Any) -> bool:
        if not self._test:
            return verdict.get(self._flags[0]) is True
        return bool(self._test.render({"verdict": verdict, **(verdict if isinstance(verdict, dict) else {})}))

    async def ask(self, fields: Row, ask: Ask) -> tuple[Outcome, bool]:
        """Its reply, and whether the row passes."""
        try:
            outcome = (await self.task.label(fields, ask)).outcome
            return outcome, outcome.status == "ok" and self._passes(outcome.value)
        except RowError as error:
            return Outcome("error", reason=str(error)), False
