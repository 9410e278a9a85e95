"""The default student for a table."""

import json
import random
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit, softmax

from labelwright.settings import load_settings
from tests.trainer.corpus import read_rows, reviews, words, write_rows
from tests.workspace import ROOT
from trainer import Detector
from trainer.students import choose_student
from trainer.students.blending import Blend
from trainer.students.classifier import choosing
from trainer.students.classifier.choosing import ENGLISH, MULTILINGUAL, encoders_for
from trainer.students.classifier.encoders import Encoder, EncoderInfo, Reader
from trainer.students.classifier.terms import Terms

STORED = ROOT / "tests/trainer/stored"
FIELDS = ("--text-field", "text", "--label-field", "label")


def train(job, rows, *flags, run="succeed", **recipe):
    job.configure(**{"table_encoders": {str(job.encoder): [1, 3]}, "epochs": 3, **recipe})
    return getattr(job, run)("train", "--input", write_rows(job.folder / "t.jsonl", rows), *FIELDS, *flags)


def manifest_of(job):
    return json.loads((job.model / "detector.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("recipe", "student"),
    [
        ({}, "classifier"),
        ({"epochs": 2, "heads": 3, "encoder": "distilroberta-base"}, "classifier"),
        ({"encoder": "mine"}, "token_heads"),
        ({"tuned_layers": 2}, "token_heads"),
        ({"second_encoder": None}, "token_heads"),
        ({"student": "token_heads"}, "token_heads"),
        ({"encoder": "mine", "table_encoders": {"other": [2]}}, "classifier"),
    ],
)
def test_a_table_gets_the_student_that_reads_its_settings(tmp_path, recipe, student):
    (tmp_path / "config.yaml").write_text(json.dumps({"train": recipe}))
    settings = load_settings(tmp_path / "config.yaml").train
    assert choose_student(settings, "table") == student
    assert choose_student(settings.model_copy(update={"student": "auto"}), "turns") == "detector"


@pytest.mark.parametrize(
    ("texts", "encoders"),
    [
        (["Where is my card? 😀", "I can\u2019t log in to the app", "Refund for order 1234, please"], ENGLISH),
        (["카드가 아직 안 왔어요", "app 로그인이 안 돼요"], MULTILINGUAL),
        (["我的卡还没到"], MULTILINGUAL),
        (["Mi tarjeta no ha llegado", "Quiero cambiar la clave de mi cuenta por favor"], MULTILINGUAL),
        (["Meine Karte ist noch nicht da", "Ich kann mich in der App nicht anmelden"], MULTILINGUAL),
        (["Where is my card?"] * 9000 + ["Где моя карта?"] * 1000, MULTILINGUAL),
        (["12", "?"], MULTILINGUAL),
        (["Stainless Steel Bottle 32oz Leakproof", "Card Refund Delayed"], ENGLISH),
        (["Where is my card, or my refund?"] * 8 + ["Kartu saya belum sampai, tolong bantu"] * 2, MULTILINGUAL),
    ],
)
def test_the_encoders_suit_the_language(monkeypatch, texts, encoders):
    known = {"where", "card", "refund", "order", "please", "stainless", "steel", "bottle", "delayed"}
    monkeypatch.setattr(choosing, "_english_words", lambda: known)
    assert encoders_for(texts) == encoders


def test_it_learns_a_table_into_a_folder_that_stands_alone(job, tmp_path):
    mine = shutil.copytree(job.encoder, tmp_path / "e5-small-mine")
    result = train(job, reviews(200), table_encoders={str(mine): [2], str(job.encoder): [1, 3]})
    assert "would change the labels of 0 of" in result.err
    assert [network["prefix"] for network in manifest_of(job)["networks"]] == ["query: ", ""]
    shutil.rmtree(mine)
    report = job.report("--test-data", job.folder / "t.jsonl")
    assert (report["model"]["student"], report["baseline"]["name"]) == ("classifier", "TF-IDF baseline")
    assert min(report["accuracy"], report["baseline"]["accuracy"]) > 0.9
    assert {path.suffix for path in job.model.rglob("[!.]*") if path.is_file()} == {
        *(".json", ".md", ".onnx", ".safetensors")
    }
    texts = [{"text": "it must work"}, {"text": "me alone " * 200}, {"text": "must </s> [SEP] \U0001f600"}]
    together = job.predict(texts)
    assert [(row["top_label"], row.get("cut", False)) for row in together[:2]] == [("pushy", False), ("low", True)]
    assert [job.predict([text])[0]["scores"] for text in texts] == [row["scores"] for row in together]


@pytest.mark.parametrize("tuning_epochs", [0, 3])
def test_the_heads_alone_learn_from_the_context_and_the_text(job, tuning_epochs):
    chance, rows = random.Random(0), []
    for _ in range(240):
        asked, said = chance.choice(["alone", "okay"]), chance.choice(["must", "sorry"])
        tags = ["low"] * (asked == "alone") + ["pushy"] * (said == "must")
        rows.append({"asked": f"{words(chance, 3)} {asked}", "text": f"{said} {words(chance, 3)}", "label": tags})
    train(job, rows, "--context-field", "asked", "--multi-label", epochs=8, tuning_epochs=tuning_epochs)
    manifest = manifest_of(job)
    assert all(label["threshold"] != 0.5 for label in manifest["labels"].values())
    manifest["blends"][0]["weights"][-1] = 0
    (job.model / "detector.json").write_text(json.dumps(manifest))
    predictions = Detector.load(job.model).predict(rows)
    given = [[name for name in ("low", "pushy") if row.labels[name]] for row in predictions]
    assert np.mean([own == row["label"] for own, row in zip(given, rows, strict=True)]) > 0.9


def test_a_thousand_classes_train_though_some_have_one_row(job):
    chance = random.Random(0)
    names = ["".join(chance.choices("bcdfghjklm", k=8)) for _ in range(1000)]
    rows = [{"text": f"{name} {n}", "label": name} for name in names[:20] for n in range(10)]
    rows += [{"text": name, "label": name} for name in names[20:]]
    printed = train(job, rows, epochs=1, heads=2, batch_size=128).out
    assert "rarest 10 of 1,000" in printed
    assert printed.count("\n") < 50
    assert not [doubt for doubt in manifest_of(job)["doubted"] if doubt["given"][0] in names[20:]]
    (prediction,) = job.predict([{"text": f"{names[0]} 99"}])
    assert (len(prediction["scores"]), prediction["top_label"]) == (1000, names[0])


@pytest.mark.parametrize(("group", "tuning_epochs"), [("source", 2), ("mood", 0)])
def test_rows_in_one_group_or_in_a_group_for_each_class_are_learned(job, group, tuning_epochs):
    rows = [row | {"source": "ours", "mood": row["label"]} for row in reviews(60)]
    assert "too few groups" in train(job, rows, "--group-field", group, tuning_epochs=tuning_epochs).err
    predictions = job.predict([{"text": "it must work"}, {"text": "me alone"}])
    assert [(row["label"], row["confidence"] > 0.8) for row in predictions] == [("pushy", True), ("low", True)]


def test_a_label_that_every_row_has_is_given_and_one_that_none_has_is_not(job):
    rows = [row | {"label": {"all": 1, "none": 0, "low": int(row["label"] == "low")}} for row in reviews(60)]
    train(job, rows, "--multi-label")
    (prediction,) = job.predict([{"text": "me alone"}])
    assert (prediction["labels"], prediction["confidence"] > 0.8) == ({"all": 1, "low": 1, "none": None}, True)


@pytest.mark.parametrize(
    ("stage", "epochs", "seconds", "step"),
    [("Fine-tuning", 2, 60, "1 of 2"), ("Training", 0, 60, "3 of 9"), ("Training", 0, 0, "1 of 9")],
)
def test_an_interrupted_training_resumes_to_the_same_model(job, monkeypatch, stage, epochs, seconds, step):
    """With no seconds between checkpoints, it stops in the middle of an epoch."""
    from trainer.students.networks import descent
    from trainer.students.networks.checkpoints import Checkpoints

    train(job, reviews(40), tuning_epochs=epochs)
    unbroken = job.predict(reviews(5, seed=1))
    shutil.rmtree(job.model)
    save = Checkpoints.save

    def save_and_stop(self, name, value):
        save(self, name, value)
        if name == stage:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "save", save_and_stop)
        patch.setattr(descent, "_SECONDS_BETWEEN_CHECKPOINTS", seconds)
        assert train(job, reviews(40), run="run", tuning_epochs=epochs).status == 130
    assert f"Resuming at step {step}." in train(job, reviews(40), tuning_epochs=epochs).err
    assert job.predict(reviews(5, seed=1)) == unbroken


@pytest.mark.parametrize("family", ["Bert", "Roberta", "XLMRoberta", "Camembert"])
def test_a_compiled_encoder_gives_the_states_of_its_original(encoder, family):
    import torch
    import transformers
    from tokenizers import Tokenizer

    from trainer.students.networks.compiling import compile_encoder

    torch.manual_seed(0)
    shape = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 64}
    config = getattr(transformers, f"{family}Config")(vocab_size=50, initializer_range=0.15, **shape)
    original, rows = transformers.AutoModel.from_config(config).eval(), torch.randint(2, 50, (9, 20)).tolist()
    info = EncoderInfo(name=family, layers=[1, 3], prefix="", max_tokens=20)
    reader = Reader(info, Tokenizer.from_file(str(encoder / "tokenizer.json")))
    (states,) = Encoder(reader, compile_encoder(original, info.layers, rows[1:])).states(rows[:1])
    by_layer = original(torch.tensor(rows[:1]), output_hidden_states=True).hidden_states
    assert np.abs(states - torch.cat([by_layer[1][0], by_layer[3][0]], dim=1).detach().numpy()).mean() < 0.05


def test_an_encoder_that_cannot_serve_is_refused_by_its_setting(job, tmp_path):
    other = shutil.copytree(job.encoder, tmp_path / "other")
    (other / "config.json").write_text((other / "config.json").read_text().replace('"gelu"', '"relu"'))
    for name, layer, problem in [(job.encoder, 4, "no layer 4"), (other, 1, "Give it as train.encoder")]:
        refusal = train(job, reviews(20), run="fail", table_encoders={str(name): [layer]})
        assert "train.table_encoders" in refusal
        assert problem in refusal


@pytest.mark.parametrize("single_label", [True, False])
def test_the_blend_recovers_true_probabilities_from_overconfident_logits(single_label):
    chance = np.random.default_rng(0)
    logits = chance.normal(size=(5000, 4))
    true = softmax(logits, axis=1) if single_label else expit(logits)
    truth = chance.multinomial(1, true) == 1 if single_label else chance.random(true.shape) < true
    models = [3 * logits + [2, 0, 0, 0], chance.normal(size=logits.shape)]
    assert np.abs(Blend.fit(models, truth, single_label).scores(models, single_label) - true).mean() < 0.015


def test_a_stored_classifier_gives_its_stored_predictions_without_torch():
    stored = STORED / "table_predictions_v3.jsonl"
    script = """if True:
        import json, sys
        from trainer import Detector
        rows = [json.loads(line)["input"] for line in open(sys.argv[2], encoding="utf-8")]
        print(json.dumps([[row.label, row.scores] for row in Detector.load(sys.argv[1]).predict(rows)]))
        assert not {"torch", "sklearn"} & {*sys.modules}"""
    printed = subprocess.check_output([sys.executable, "-c", script, STORED / "table_model_v3", stored], cwd=ROOT)
    assert json.loads(printed) == [[row["label"], pytest.approx(row["scores"], abs=0.02)] for row in read_rows(stored)]


def test_the_terms_are_those_of_scikit_learn():
    from sklearn.feature_extraction.text import TfidfVectorizer

    chance = random.Random(0)
    texts = [f"{words(chance, 6)}, Ж{n % 3}!" for n in range(40)] + ["", "unheard-of"]
    kinds = {"token_pattern": r"\w+|[^\w\s]", "ngram_range": (1, 2)}, {"analyzer": "char_wb", "ngram_range": (2, 5)}
    marked = [f"^ {text}" for text in texts]
    theirs = [TfidfVectorizer(sublinear_tf=True, min_df=2, **kind).fit_transform(marked) for kind in kinds]
    ours = Terms.fit([texts]).features([texts])
    assert (ours @ ours.T).toarray() == pytest.approx(sum(each @ each.T for each in theirs).toarray(), abs=1e-5)


@pytest.fixture
def tiny_defaults(encoder, monkeypatch):
    """The layers that it reads tell each choice from the others."""
    tiny = choosing.Choices(*((str(encoder), layers) for layers in ([1], [3], [2], [2, 3])))
    monkeypatch.setattr(choosing, "encoders_for", lambda _: tiny)
    monkeypatch.setattr(choosing, "_WORK_A_ROW", 1e6)


@pytest.mark.parametrize(
    ("rows", "labels", "length", "setting", "device", "chosen"),
    [
        (4999, 2, 5, "auto", "cpu", [([1], 0), ([2], 0)]),
        (5000, 2, 5, "auto", "cpu", [([3], 4), ([2], 0)]),
        (5000, 77, 5, "auto", "cpu", [([1], 0), ([2], 0)]),
        (5000, 2, 100, "auto", "cpu", [([1], 0), ([2], 0)]),
        (5000, 2, 5, 0, "cuda", [([1], 0), ([2], 0)]),
        (50, 2, 5, 3, "cpu", [([3], 3), ([2], 0)]),
        (1000, 77, 100, "auto", "cuda", [([1], 0), ([2, 3], 4)]),
    ],
)
def test_the_table_says_what_to_fine_tune(tiny_defaults, monkeypatch, rows, labels, length, setting, device, chosen):
    monkeypatch.setattr(choosing, "best_device", lambda: SimpleNamespace(type=device))
    lesson = SimpleNamespace(sides=[["must " * length] * rows], targets=np.zeros((rows, labels)))
    networks = choosing.choose_networks(lesson, load_settings().train.model_copy(update={"tuning_epochs": setting}))
    assert [(each.compiled([["a"]]).reader.info.layers, each.tuning_epochs) for each in networks] == chosen


@pytest.mark.parametrize(
    ("rows", "length", "changes", "is_thorough"),
    [
        (2000, 5, {}, True),
        (1999, 5, {}, False),
        (2000, 300, {}, False),
        (2000, 5, {"tuning_epochs": 0}, False),
        (2000, 5, {"student": "token_heads"}, False),
    ],
)
def test_a_thorough_recipe_adds_a_tuned_encoder_if_it_may(encoder, monkeypatch, rows, length, changes, is_thorough):
    choices = choosing.ENGLISH._replace(tuned=(str(encoder), [3]))
    monkeypatch.setattr(choosing, "encoders_for", lambda _: choices)
    monkeypatch.setattr(choosing, "best_device", lambda: SimpleNamespace(type="cpu"))
    monkeypatch.setattr(choosing, "_WORK_A_ROW", 5e5)
    given = load_settings().train.model_copy(update=changes)
    recipe = choosing.thorough_recipe(["must " * length] * rows, given)
    if is_thorough:
        assert [*recipe.table_encoders.items()] == [choices.tuned, choices.frozen, choices.second]
        assert recipe.tuning_epochs == 4
    else:
        assert recipe == given


def test_a_second_encoder_that_adds_nothing_is_left_out(job, tiny_defaults):
    result = train(job, reviews(700), table_encoders="auto", student="classifier", epochs=1, batch_size=64)
    assert "so it is left out" in result.err
    assert [path.name for path in job.model.glob("network*")] == ["network1"]
    assert job.predict([{"text": "it must work"}])[0]["top_label"] == "pushy"


def test_training_finds_the_wrong_labels_and_draws_a_learning_curve(job):
    rows = [row | {"id": n} for n, row in enumerate(reviews(400))]
    wrong = [row for row in rows if row["label"] == "pushy"][:4]
    for row in wrong:
        row["label"] = "low"
    train(job, rows)
    manifest = manifest_of(job)
    doubted = {doubt["ids"]["id"]: (doubt["given"], doubt["suggested"]) for doubt in manifest["doubted"]}
    assert len(doubted) >= 2
    assert doubted.items() <= {row["id"]: (["low"], ["pushy"]) for row in wrong}.items()
    curve = manifest["learning_curve"]
    assert [point["rows"] for point in curve] == [curve[-1]["rows"] // part for part in (8, 4, 2, 1)]
    assert curve[0]["score"] <= curve[-1]["score"] > 0.9
