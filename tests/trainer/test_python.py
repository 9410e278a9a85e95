"""`train`, `load` and `predict` from Python."""

import pandas as pd
import pytest

from labelwright import terminal
from labelwright.errors import InputError
from tests.trainer.corpus import reviews, write_rows
from trainer import Detector, load, train
from trainer.data.held_out import Seen
from trainer.model_folder import SEEN, read_part

TEXTS, LABELS = ["it must work", "so alone"], ["pushy", "low"]


@pytest.fixture
def fit(quick):
    return lambda rows, **options: train(rows, quick.model, config=quick.folder / "config.yaml", **options)


@pytest.mark.parametrize("form", ["frame", "dicts", "file", "strings", "series"])
def test_rows_in_any_form_give_the_model_that_the_command_gives(quick, fit, form):
    rows, frame = reviews(60), pd.DataFrame(reviews(60))
    path = write_rows(quick.folder / "t.jsonl", rows)
    quick.succeed("train", "--input", path, "--output-dir", quick.folder / "command")
    given = {"frame": frame, "dicts": rows, "file": path, "strings": list(frame.text), "series": frame.text}[form]
    model = fit(given, label={"strings": list(frame.label), "series": frame.label}.get(form))
    assert model.predict(TEXTS) == load(quick.folder / "command").predict(TEXTS)
    assert [each.label for each in model.predict(TEXTS)] == LABELS


def test_predictions_speak_of_labels_and_line_up_with_the_frame(fit, quick):
    model = fit(pd.DataFrame(reviews(60)).rename(columns={"text": "body"}), text="body", label="label")
    frame = pd.DataFrame({"body": pd.array([*TEXTS, None], dtype="string")}, index=[7, 3, 9])
    for given in (frame, frame.body):
        found = model.predict(given).to_frame(scores=True)
        assert list(found) == ["label", "confidence", "score_calm", "score_low", "score_pushy"]
        assert found.label.dropna().to_dict() == {7: "pushy", 3: "low"}
        assert found.confidence[7] == found.score_pushy[7]
    assert pd.DataFrame(model.predict(TEXTS)).label.tolist() == LABELS
    released = next(Detector.load(quick.model).predict([{"id": "a", "body": TEXTS[0]}]))
    assert (released.ids, released.top_violation, released.labels["pushy"]) == ({"id": "a"}, "pushy", 1)
    assert "violation" not in f"{released} {pd.DataFrame([released])}"
    with pytest.raises(TypeError, match="must be a list"):
        model.predict("one text")


def test_the_same_rows_are_not_trained_on_again_and_more_rows_leave_a_report_and_no_copy(fit, quick, capsys):
    fit(reviews(60))
    assert "Trained in" in capsys.readouterr().err
    fit(reviews(60))
    assert "Trained in" not in capsys.readouterr().err
    assert fit(reviews(90)).manifest.rows > 60
    beside = ["detector", "detector_report.html", "detector_report.json"]
    assert sorted(path.name for path in quick.model.parent.glob("[!.]*")) == beside


def test_held_out_rows_take_the_place_of_the_test_share_and_are_never_learned(fit, quick):
    rows = reviews(60)
    assert fit(rows, held_out=[]).manifest.rows == 60
    held_out = [rows[0] | {"text": rows[0]["text"].upper()}, {"text": "new", "label": "unheard of"}]
    assert fit(rows, held_out=held_out).manifest.rows == 59
    assert len(read_part(quick.model / SEEN, Seen).held_out) == 2


def test_the_model_has_its_own_report_and_never_an_earlier_models(fit, quick):
    assert fit(reviews(90)).report["accuracy"] == load(quick.model).report["accuracy"] > 0.9
    assert fit(reviews(90), held_out=[]).report is None


def test_no_message_names_a_temporary_file(fit, capsys):
    fit(reviews(60), gold=reviews(60)[:5])
    said = capsys.readouterr().err
    assert "`gold`: 5 of its 5 texts" in said
    assert "rows of `rows` that training did not see" in said


def test_an_error_names_the_row_and_the_argument(fit):
    with pytest.raises(InputError, match=r"`rows`, line 2: .* Pass `multi_label=True`"):
        fit(TEXTS, label=["a", "a;b"])
    with pytest.raises(InputError, match="Give `label=` one or more of: a, b"):
        fit([{"a": "x", "b": "y"}])
    with pytest.raises(InputError, match="2 texts and 1 labels"):
        fit(TEXTS, label=["a"])


def test_a_long_prediction_shows_progress_in_a_log(fit, capsys, monkeypatch):
    model = fit(reviews(30))
    monkeypatch.setattr(terminal, "_IN_A_LOG", (0, 0))
    model.predict(TEXTS * 256)
    assert "Scoring: 50%" in capsys.readouterr().err
