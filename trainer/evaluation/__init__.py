"""A student's scores, as JSON, text, a page and a model card."""

from typing import Any

# The report, or a part of it, as its JSON holds it.
Figures = dict[str, Any]

TFIDF = "TF-IDF baseline"
# By the kind of field. The first is its headline.
MEASURES = {
    "one": ("accuracy", "macro_f1"),
    "any": ("macro_f1", "micro_f1"),
    "ordered": ("mae", "within_one", "kappa", "accuracy"),
}
