"""What a reader must know of one field's figures, and what to do about them."""

from labelwright.student import LabelInfo
from trainer.data.examples import some
from trainer.evaluation import MEASURES, TFIDF, Figures
from trainer.evaluation.sources import PEOPLE

# With fewer groups than this, a share near one half is not known to within 0.1.
_ENOUGH_GROUPS = 100
_FEWEST_DOUBTS = 10
_FEWEST_POSITIVES = 5
_NAMED = 3


def is_surely_better(measure: str, ours: Figures, theirs: Figures, *, by_interval: bool = False) -> bool:
    """Whether all of our interval is better than their figure, or than all of their interval."""
    if ours[measure] is None or theirs[measure] is None:
        return False
    low, high = ours[f"{measure}_ci"]
    ends = theirs[f"{measure}_ci"] if by_interval else [theirs[measure]]
    return bool(high < min(ends) if measure == "mae" else low > max(ends))


def cautions(part: Figures, labels: dict[str, LabelInfo], fewest: int, more_rows: str) -> list[str]:
    support = {name: figures["support"] for name, figures in part["per_label"].items()}
    found = []
    if unlearned := [name for name, label in labels.items() if label.threshold is None]:
        count = sum(support[name] for name in unlearned)
        missed = f" so {count:,} positives here are missed," * bool(count)
        found.append(f"{some(unlearned, 5)} could not be learned: never flagged,{missed} and left out of macro-F1.")
    if absent := [name for name, count in support.items() if not count]:
        found.append(f"No test row has {some(absent, 5)}, so no score here says how well that is found.")
    if few := [
        f"{name} ({count})" for name, count in sorted(support.items(), key=lambda x: x[1]) if 0 < count < fewest
    ]:
        found.append(f"Under {fewest} positives for {some(few, 5)}: read the intervals, not the scores. {more_rows}.")
    if part["baseline"]["name"] == TFIDF and is_surely_better(part["measure"], part["baseline"], part):
        found.append("TF-IDF alone does better on these rows. They may be unlike the training rows.")
    return found


def next_step_by_people(part: Figures) -> tuple[int, str]:
    """For a model that corrects its teacher, whose own labels would count each correction as an error."""
    people, measure = part["by_source"].get(PEOPLE), part["measure"]
    if not people or people["groups"] < _ENOUGH_GROUPS:
        return 0, f"Score it on {_ENOUGH_GROUPS} or more new rows that people labelled before you decide."
    if not is_surely_better(measure, people, people["trivial"]):
        return 1, "Do not ship: on people's rows it is not clearly better than one fixed answer."
    return 8, f"Ship it if the {'high' if measure == 'mae' else 'low'} end of people's interval is good enough."


def next_step(part: Figures) -> tuple[int, str]:
    """The first of these that applies, with its place in the list: the lower, the more pressing."""
    measure, doubted, curve = part["measure"], part["doubted"]["test"], part["learning_curve"] or {}
    if part["groups"] < _ENOUGH_GROUPS:
        units = "test rows" if part["groups"] == part["rows"] else "distinct test rows or groups"
        return 0, f"Label more before you decide: this test is too small. 400 {units} pin a share to within 0.05."
    if not part["macro_over"]:
        return 0, "Label more varied test rows before you decide: these do not differ in any label that it learned."
    if not any(is_surely_better(name, part, part["trivial"]) for name in MEASURES[part["kind"]][:2]):
        return 1, "Do not ship: it is not clearly better than one fixed answer. Check that the text shows the label."
    people = part["by_source"].get(PEOPLE)
    others = [figures for name, figures in part["by_source"].items() if name != PEOPLE]
    if people and any(is_surely_better(measure, other, people, by_interval=True) for other in others):
        return 2, "It agrees less with people than with the other labels. Review more rows, and train again."
    if len(doubted) >= max(_FEWEST_DOUBTS, part["rows"] * (1 - part["accuracy"]) / 3):
        return 3, f"Check the labels of the {len(doubted):,} doubted test rows: they are a third or more of its errors."
    per_label = part["per_label"]
    f1 = {name: each["f1"] for name, each in per_label.items() if each["support"] >= _FEWEST_POSITIVES}
    weak = sorted((name for name in f1 if f1[name] is not None and f1[name] < 0.5), key=f1.__getitem__)
    if weak and part["kind"] != "ordered":  # On a scale, a near miss is no failure.
        names = some(weak, _NAMED)
        return 4, f"Do not rely on it for {names}, where F1 is under 0.5. Check those labels, and add rows of them."
    if absent := [name for name, figures in per_label.items() if not figures["support"]]:
        return 5, f"Label test rows of {some(absent, _NAMED)} before you rely on it there: this test has none."
    ship = f"Ship it if the {'high' if measure == 'mae' else 'low'} end of the interval is good enough."
    if curve.get("verdict") == "rising":
        return 6, f"{ship} If not, label more rows: it is still learning."
    if pair := next((each for each in part["worst_confusions"] if None not in (each["label"], each["given"])), None):
        return 7, f"{ship} If not, check the labels of {pair['label']} and {pair['given']}, its worst confusion."
    return 8, ship
