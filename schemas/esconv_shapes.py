"""JSON Schemas of the ESConv replies.

Each has a plain form, which any provider's strict mode takes, and a guide: a tighter form for a model whose decoding
we constrain ourselves. A guide rules out replies that the checks would refuse, which a small model otherwise gives
nearly every time.
"""

import re

from .common import Schema, strict_object
from .esconv import RewriteRules, SummaryRules, VerdictRules
from .turns import NO_VIOLATION

_STRING: Schema = {"type": "string"}
_CLAUSE_END = re.compile(r"(?<=[.!?,;:])\s+")
_MOST_CLAUSES = 40


def _words(fewest: int, most: int) -> Schema:
    word = r'[^\s"\\]+'
    return {"type": "string", "pattern": f"^{word}( {word}){{{fewest - 1},{most - 1}}}$"}


def rewrite_guide(rules: RewriteRules) -> Schema:
    premise = {"rewritten_seeker_message": _words(3, 50)} if rules.seeker_message else {}
    control = {"control_response": _words(*rules.words)} if rules.control else {}
    return strict_object(**premise, rewritten_response=_words(*rules.words), **control, rationale_short=_words(1, 20))


def rewrite_schema(rules: RewriteRules) -> Schema:
    return strict_object(**dict.fromkeys(rewrite_guide(rules)["properties"], _STRING))


def summary_schema(rules: SummaryRules, bullet: Schema = _STRING) -> Schema:
    bullets = {"type": "array", "items": bullet, "minItems": rules.fewest, "maxItems": rules.most}
    return strict_object(summary_bullets=bullets)


def summary_guide(rules: SummaryRules) -> Schema:
    return summary_schema(rules, _words(1, 25))


def _verdict(labels: dict[str, list[int]], tops: list[str], evidence: Schema) -> Schema:
    values = strict_object(**{code: {"type": "integer", "enum": allowed} for code, allowed in labels.items()})
    return strict_object(labels=values, top_violation={"type": "string", "enum": tops}, evidence_span=evidence)


def verdict_schema(rules: VerdictRules) -> Schema:
    return _verdict({code: [0, 1] for code in rules.codes}, [*rules.codes, NO_VIOLATION], _STRING)


def verdict_guide(rules: VerdictRules) -> Schema:
    """Any set of labels is allowed. The top violation must then be one of them, and the evidence whole clauses."""
    clean = _verdict({code: [0] for code in rules.codes}, [NO_VIOLATION], {"const": ""})
    violations = [
        _verdict({code: [1] if code == top else [0, 1] for code in rules.codes}, [top], {"$ref": "#/$defs/excerpt"})
        for top in rules.codes
    ]
    return {"anyOf": [clean, *violations], "$defs": {"excerpt": {"enum": _excerpts(rules)}}}


def _excerpts(rules: VerdictRules) -> list[str]:
    clauses = _CLAUSE_END.split(rules.response)[:_MOST_CLAUSES]
    runs = (clauses[first:last] for first in range(len(clauses)) for last in range(first + 1, len(clauses) + 1))
    return list(dict.fromkeys(" ".join(" ".join(run).split()[: rules.evidence_words]) for run in runs))
