import pytest

from labelwright.errors import InputError
from labelwright.settings import CONFIGS, load_settings


def test_a_flag_beats_the_environment_which_beats_the_config(tmp_path, monkeypatch):
    config = tmp_path / "c.yaml"
    config.write_text("llm: {base_url: 'http://config/v1/'}\nrun:\n")
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    assert load_settings(config).llm.base_url == "http://config/v1"
    monkeypatch.setenv("OPENAI_BASE_URL", "http://environment/v1")
    assert load_settings(config).llm.base_url == "http://environment/v1"
    assert load_settings(config, {"llm.base_url": "http://flag/v1"}).llm.base_url == "http://flag/v1"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"run.concurrency": 0}, "--concurrency"),
        ({"run.budget": float("nan")}, "--budget"),
        ({"llm.base_url": "localhost:8000"}, "must look like"),
        ({"llm.base_url": "http://me:hunter2@host/v1"}, "no credentials"),
        ({"split.val": 0.3}, "add up to 1"),
    ],
)
def test_a_wrong_value_is_named_and_not_echoed(flags, words):
    with pytest.raises(InputError, match=words) as raised:
        load_settings(flags=flags)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("config", sorted(CONFIGS.glob("*.yaml")), ids=lambda path: path.name)
def test_the_packaged_configs_load(config):
    assert list(load_settings(config).labels) == [f"V{n + 1}" for n in range(6 if config.stem == "v6" else 5)]
