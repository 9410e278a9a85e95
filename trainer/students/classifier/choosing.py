"""Which pretrained encoders suit a table, by its language and size, and whether one is fine-tuned."""

import re
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

from labelwright.settings import Train
from trainer.students import choose_student
from trainer.students.classifier.encoders import spread
from trainer.students.classifier.lesson import Lesson
from trainer.students.classifier.network_training import UntrainedNetwork
from trainer.students.networks.pretrained import best_device, load_encoder

# A hub name, and the layers whose states the heads read. Those above them are thrown away.
Choice = tuple[str, list[int]]


class Choices(NamedTuple):
    """The first network is `frozen` or `tuned`. The `second` is frozen; on a GPU it is a `larger` one, tuned."""

    frozen: Choice
    tuned: Choice
    second: Choice
    larger: Choice


_MPNET = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"
_XLM_ROBERTA = "FacebookAI/xlm-roberta-base"
ENGLISH = Choices(
    ("sentence-transformers/all-MiniLM-L6-v2", [3, 6]),
    ("ibm-granite/granite-embedding-30m-english", [6]),
    ("distilbert/distilroberta-base", [3]),
    ("FacebookAI/roberta-base", [10]),
)
MULTILINGUAL = Choices((_MPNET, [6, 8]), (_MPNET, [8]), (_XLM_ROBERTA, [4, 8]), (_XLM_ROBERTA, [10]))

_SAMPLED_TEXTS = 5000
# With fewer rows, fine-tuning did no better than frozen states, at several times the cost.
_FEWEST_TUNING_ROWS, _FEWEST_TUNING_ROWS_A_LABEL, _FEWEST_ROWS_ON_A_GPU = 5000, 300, 1000
# Fine-tuning leaves a tenth of the rows to set the blend.
_FEWEST_THOROUGH_ROWS = 2000
_FEWEST_EPOCHS, _MOST_EPOCHS = 2, 4
# What fine-tuning may cost on a CPU, in weights times tokens: some five minutes of two cores for 10,000 rows or fewer.
_WORK_A_ROW, _ROWS_ALLOWED_FOR = 4.5e8, 10_000


def encoders_for(texts: Sequence[str]) -> Choices:
    """Whatever is not plainly English gets the multilingual encoder, which reads English too."""
    rows = [re.findall(r"[^\W\d_]+", text[:1000].lower()) for text in spread(texts, _SAMPLED_TEXTS)]
    letters = sum(len(word) for row in rows for word in row)
    if not letters or sum(len(word) for row in rows for word in row if not word.isascii()) > 0.02 * letters:
        return MULTILINGUAL
    # Of words this long, the English encoder knows 9 in 10 of prose or headlines, and 1 or 2 of another language.
    known = [[word in _english_words() for word in row if len(word) > 3] for row in rows]
    foreign_rows = sum(len(row) >= 6 and sum(row) <= len(row) / 4 for row in known)
    is_english = sum(map(sum, known)) > 0.55 * sum(map(len, known)) and foreign_rows <= 0.1 * len(rows)
    return ENGLISH if is_english else MULTILINGUAL


@cache
def _english_words() -> Collection[str]:
    _, tokenizer, _ = load_encoder(ENGLISH.frozen[0], 0, "train.table_encoders")
    return frozenset(tokenizer.get_vocab())


def choose_networks(lesson: Lesson, recipe: Train) -> list[UntrainedNetwork]:
    wanted, (rows, labels) = recipe.tuning_epochs, lesson.targets.shape
    tunes_on_gpu = best_device().type != "cpu" and wanted != 0 and (wanted != "auto" or rows >= _FEWEST_ROWS_ON_A_GPU)
    has_enough = rows >= max(_FEWEST_TUNING_ROWS, _FEWEST_TUNING_ROWS_A_LABEL * labels)

    def tuned(choice: Choice) -> UntrainedNetwork:
        network = UntrainedNetwork(*choice)
        if wanted != "auto":
            network.tuning_epochs = wanted
        elif tunes_on_gpu:
            network.tuning_epochs = _MOST_EPOCHS
        elif has_enough:
            network.tuning_epochs = _affordable_epochs(network, lesson.sides)
        return network

    if recipe.table_encoders != "auto":
        own, *others = recipe.table_encoders.items()
        return [tuned(own), *(UntrainedNetwork(*choice) for choice in others)]
    choices = encoders_for([text for side in lesson.sides for text in side])
    if tunes_on_gpu:
        return [UntrainedNetwork(*choices.frozen), tuned(choices.larger)]
    first = tuned(choices.tuned) if (has_enough if wanted == "auto" else wanted) else None
    return [
        first if first and first.tuning_epochs else UntrainedNetwork(*choices.frozen),
        UntrainedNetwork(*choices.second),
    ]


def _affordable_epochs(network: UntrainedNetwork, sides: Sequence[Sequence[str]]) -> int:
    epochs = int(_WORK_A_ROW * max(len(sides[0]), _ROWS_ALLOWED_FOR) / network.work(sides))
    return min(epochs, _MOST_EPOCHS) if epochs >= _FEWEST_EPOCHS else 0


def thorough_recipe(texts: Sequence[str], recipe: Train) -> Train:
    """Where each unsure row costs a call, a fine-tuned encoder beside both frozen ones is worth its time.

    It is no better than they are, but it makes other mistakes, so fewer of the sure rows are wrong.
    """
    is_default = recipe.table_encoders == recipe.tuning_epochs == "auto" and best_device().type == "cpu"
    if not is_default or len(texts) < _FEWEST_THOROUGH_ROWS or choose_student(recipe, "table") != "classifier":
        return recipe
    choices = encoders_for(texts)
    if choices is MULTILINGUAL or not (epochs := _affordable_epochs(UntrainedNetwork(*choices.tuned), [texts])):
        return recipe
    encoders = dict([choices.tuned, choices.frozen, choices.second])
    return recipe.model_copy(update={"table_encoders": encoders, "tuning_epochs": epochs})


def sentence_network(texts: Sequence[str], recipe: Train) -> UntrainedNetwork:
    """The first frozen encoder for these texts, whose mean states say which of them are alike."""
    own = recipe.table_encoders
    return UntrainedNetwork(*(encoders_for(texts).frozen if own == "auto" else next(iter(own.items()))))
