import signal
from contextlib import ExitStack

import pytest

from tests.review import chromium
from tests.workspace import KEY, Workspace


@pytest.fixture
def ws(tmp_path, monkeypatch, capsys, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    # No test may reach a real provider, even one that starts no simulator.
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
    if not request.node.get_closest_marker("live"):
        # Nothing here speaks TLS, and loading the system's certificates would add 30 ms to every command.
        monkeypatch.delenv("SSL_CERT_FILE", raising=False)
        monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    with ExitStack() as stack:
        stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        yield Workspace(stack, monkeypatch, capsys)


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("downloads")) as session:
        yield session


@pytest.fixture(params=["sdk", "direct"])
def transport(request):
    return "--transport", request.param
