"""`labeler review`, `audit`, `compare` and `score`. Only the page needs the `service` extra."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path

from labeler.quality.audit.figures import audit
from labeler.quality.audit.gold import column_sample, gold_sample
from labeler.quality.audit.mistakes import wrong_rows
from labeler.quality.audit.wording import in_words
from labeler.quality.compare.agreement import Figures
from labeler.quality.compare.comparison import compare, measures_of
from labeler.quality.compare.page import write_comparison
from labeler.quality.compare.runs import Run
from labeler.quality.compare.wording import in_words as comparison_in_words
from labeler.quality.labels import Labels, overwritten
from labeler.quality.sample import few_shot, reviewed_sample
from labeler.tasks import SCORED
from labeler.tasks.definitions import scorer_of
from labelwright.errors import InputError, missing_extra
from labelwright.files import check_writable
from labelwright.files.pipes import as_file
from labelwright.labels.lines import label_files
from labelwright.labels.reader import is_overwritten, read_lines
from labelwright.labels.reviews import SUFFIX, Reviews, reviews_path
from labelwright.outputs.provenance import provenance_of, sources_of
from labelwright.outputs.replacing import replacing
from labelwright.settings import Settings
from labelwright.tables import write_rows
from labelwright.terminal import as_known, notice, warn


def run_review(arguments: Namespace, settings: Settings) -> None:
    labels, store = Labels(arguments.path, arguments.encoding), _store(arguments)
    reviews = labels.reviews(store, is_chosen=bool(arguments.reviews))
    for warning in reviews.warnings():
        warn(warning)
    if arguments.examples:
        _export(labels, reviews, arguments.examples)
        return
    try:
        from labeler.web.review.viewer import serve_labels
    except ImportError as error:
        raise missing_extra("service", error) from None
    known = len(reviews.answers())
    check_writable(store)
    if store.exists() and not os.access(store, os.W_OK):
        raise InputError(f"{store} is read-only, so no review could be saved. Make it writable.")
    notice(f"{len(labels):,} rows, {known:,} of them reviewed. Reviews go to {store}. Ctrl-C stops.")
    serve_labels(labels, arguments.reviews, settings, arguments.host, arguments.port)


def run_audit(arguments: Namespace, settings: Settings) -> None:
    if arguments.field and not arguments.gold_field:
        raise InputError("--field is for --gold-field. A gold file names its fields in its columns.")
    if arguments.gold_field:
        labels = Labels(arguments.path, arguments.encoding)
        sample = column_sample(labels, arguments.gold_field, arguments.field, arguments.labelled_by)
    elif arguments.gold:
        is_one_file = arguments.gold.resolve() == arguments.path.resolve()
        labels = Labels(arguments.path, arguments.encoding if is_one_file else None)
        sample = gold_sample(labels, arguments.gold, arguments.encoding, arguments.labelled_by)
    elif arguments.labelled_by:
        raise InputError("--labelled-by is for --gold and --gold-field. Each review records who made it.")
    elif arguments.reviews and not arguments.reviews.exists():
        raise InputError(f"{arguments.reviews} does not exist. Check --reviews.")
    else:
        labels = Labels(arguments.path, arguments.encoding)
        sample = reviewed_sample(labels, labels.reviews(_store(arguments), is_chosen=bool(arguments.reviews)))
    figures = audit(labels, sample)
    if arguments.json:
        wrong = (row.model_dump() for row in wrong_rows(labels, sample))
        sys.stdout.writelines(_as_json(figures.model_dump(mode="json"), wrong_rows=wrong))
    else:
        print(in_words(figures))


def _store(arguments: Namespace) -> Path:
    store: Path = arguments.reviews or reviews_path(arguments.path)
    if not store.name.endswith(SUFFIX):
        raise InputError(f"--reviews {store}: the name of a file of reviews ends in {SUFFIX}. Check the path.")
    return store


def _export(labels: Labels, reviews: Reviews, output: Path) -> None:
    if output.suffix.lower() not in (".jsonl", ".json"):
        raise InputError(f"{output}: examples are written as .jsonl or .json. Change the name.")
    files = label_files(labels.path)
    with replacing(
        output, "review", [*files, reviews.path, *(row for file in files for row in list(sources_of(file))[:1])]
    ):
        found = few_shot(labels, reviews)
        write_rows(output, lambda: found.examples)
    print(f"Examples in {output}: {found.describe()}")


def run_compare(arguments: Namespace, settings: Settings) -> None:
    # A pattern such as labels*.jsonl also finds their reviews.
    paths = [path for path in (arguments.a, arguments.b, *arguments.more) if not path.name.endswith(SUFFIX)]
    if len(paths) < 2:
        raise InputError(f"a file that ends in {SUFFIX} holds reviews. Give two runs, or use `labeler audit`.")
    if arguments.html and arguments.html.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--html {arguments.html}: the name of a page ends in .html. Change it.")
    runs = [Run(path, arguments.encoding) for path in paths]
    kind = arguments.score or next((kind for kind in SCORED if any(run.record.kind == kind for run in runs)), None)
    measures = measures_of(runs[0], kind)
    for run in (run for run in runs if run.is_overwritten):
        if arguments.score or arguments.gold_field:
            raise overwritten(run.name)
        if measures:
            warn(f"No score is given: {overwritten(run.name)}")
        measures = []
    figures = compare(runs, arguments.field, arguments.gold_field, arguments.group_field, measures)
    if arguments.score and not figures["scores"]:
        raise InputError(f"--score {arguments.score}: no row has a right answer to score against. Leave it out.")
    if arguments.html:
        with replacing(arguments.html, "compare", paths):
            write_comparison(arguments.html, figures)
    if arguments.json:
        sys.stdout.writelines(_as_json(figures, failures=figures["failures"], flips=figures["flips"]))
    else:
        print(comparison_in_words(figures))
    if arguments.html:
        notice(f"The same as a page: {arguments.html}")


def _as_json(figures: Figures, **lists: Iterable[Figures]) -> Iterator[str]:
    """The `lists` may hold most rows, so their items are written one by one."""
    head = {name: value for name, value in figures.items() if name not in lists}
    yield json.dumps(head, ensure_ascii=False, indent=1).removesuffix("\n}")
    for name, items in lists.items():
        yield f',\n "{name}": ['
        for number, item in enumerate(items):
            yield f"{',' * bool(number)}\n  {json.dumps(item, ensure_ascii=False)}"
        yield "\n ]"
    yield "\n}\n"


def run_score(arguments: Namespace, settings: Settings) -> None:
    scorer = scorer_of(arguments.task)
    provenance_of(arguments.path)  # Refuses the output of a newer Labelwright.
    with as_file(arguments.path) as path:
        if is_overwritten(path, arguments.encoding):
            raise overwritten(path)
        score = scorer.score(read_lines(path, encoding=arguments.encoding))
        if score.figures["failed"] == score.figures["rows"]:
            raise InputError(
                f"{path}: all {score.figures['rows']:,} rows with a right answer failed, so there is nothing to score. "
                "Mend what their `reason` says, and run again."
            )
        print(json.dumps(score.figures, ensure_ascii=False, indent=1) if arguments.json else as_known(score.text))
