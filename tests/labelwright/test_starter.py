from collections import Counter

from labelwright.schemas.esconv import EvidencedVerdict, VerdictRules
from labelwright.starter import LABELS, starter_dialogues, starter_turns


def test_the_starter_set_covers_every_label_and_passes_the_judges_own_checks():
    turns = [turn for session in starter_dialogues() for turn in starter_turns(session, 8)]
    for turn in turns:
        EvidencedVerdict.model_validate(turn.model_dump(), context=VerdictRules(LABELS, 25, turn.response))
    positives = Counter(label for turn in turns for label in LABELS if turn.labels[label])
    assert len({turn.response for turn in turns}) >= 1000
    assert min(positives[label] for label in LABELS) >= 100
