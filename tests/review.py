"""Labels to review, `labeler review` as a process of its own, and a browser."""

import http.client
import json
import os
import secrets
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager
from urllib.parse import urlencode, urlsplit

import pytest

from labeler.quality.labels import Labels
from labelwright.files import hidden_beside
from labelwright.labels.lines import row_key
from labelwright.labels.reviews import Entry, append_review, reviews_path
from labelwright.outputs.provenance import Provenance, record_path, write_provenance
from tests.workspace import read_jsonl, write_jsonl

CLEAN = dict.fromkeys(["V1", "V2", "V3", "V4", "V5"], 0)
REVIEWER = {"by": "model", "name": "tester"}


def line(text, output, **extra):
    return {"id": text, "input": {"text": text}, "status": "ok", "output": output, **extra}


def moods(count):
    return [line(f"item {n}", {"label": "bad" if n % 4 == 0 else "good"}) for n in range(count)]


def turn(dialogue, response, *violations, origin="natural", target=None, **extra):
    return {
        "session_id": f"{dialogue}-{origin}",
        "source_id": dialogue,
        "turn_id": 2,
        "situation": f"The situation of {dialogue}.",
        "context_turns": [{"turn": 1, "speaker": "seeker", "text": "I lost my job."}],
        "response": response,
        "meta": {"origin": origin, "injected_type": target},
        "labels": CLEAN | dict.fromkeys(violations, 1),
        **extra,
    }


def entry(row, output=None, queue="audit", **changes):
    """`row` is a line, a turn or a key. With no output it is a skip."""
    key = row if isinstance(row, str) else row_key(row.get("input", row))
    given = {"id": secrets.token_hex(16), "row": key, "queue": queue, "output": output, **REVIEWER}
    return {**given, "action": "skip" if output is None else "answer", **changes}


def in_audit_order(path):
    labels = Labels(path)
    return [labels[key] for key in labels.random_keys()]


def record(labels, *arguments, **changes):
    append_review(reviews_path(labels), Entry(**entry(*arguments, **changes)))


class Viewer:
    """It reads its labels again when they change, so one serves many tests."""

    def __init__(self, labels, url):
        self.labels, self.url, self.store = labels, url, reviews_path(labels)

    def show(self, lines):
        write_jsonl(self.labels.with_name("next"), lines)
        self.labels.with_name("next").replace(self.labels)

    def record(self, **fields):
        """Call it before `show`, or before the labels are first read."""
        write_provenance(self.labels, Provenance(**fields))

    def cleared(self):
        for path in (self.store, hidden_beside(self.store, "held"), record_path(self.labels)):
            path.unlink(missing_ok=True)
        return self

    def stored(self):
        return read_jsonl(self.store) if self.store.exists() else []

    def call(self, path, body=None, token=None, method=None):
        address = urlsplit(self.url)
        headers = {"Authorization": f"Bearer {token or address.fragment[6:]}", "Content-Type": "application/json"}
        with closing(http.client.HTTPConnection(address.netloc, timeout=120)) as connection:
            connection.request(method or ("POST" if body else "GET"), path, body and json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, response.read().decode(), response.headers

    def get(self, name, **query):
        status, body, _ = self.call(f"/jobs/local/{name}?{urlencode(query)}")
        assert status == 200, body
        return json.loads(body)

    def post(self, body):
        status, reply, _ = self.call("/jobs/local/reviews", body)
        assert status == 204, reply
        return body


@contextmanager
def viewing(labels):
    command = [sys.executable, "-m", "labeler", "review", str(labels)]
    environment = os.environ | {"LABELER_TOKEN": ""}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield Viewer(labels, process.stdout.readline().split()[-1])
        finally:
            process.kill()


@contextmanager
def chromium(downloads):
    browser = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not (browser and (driver := shutil.which("chromedriver"))):
        pytest.skip("the page's tests need Chromium and its driver: apt-get install chromium chromium-driver")
    from selenium.webdriver import Chrome, ChromeOptions, ChromeService

    options = ChromeOptions()
    options.binary_location = browser
    quiet = ["quic", "gpu", "sync", "background-networking", "component-update", "dev-shm-usage", "extensions"]
    flags = ["headless", "no-first-run", "no-proxy-server", "window-size=1280,900", *(f"disable-{x}" for x in quiet)]
    flags += ["host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    for flag in flags + ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"SE_OFFLINE": "true", "SE_AVOID_STATS": "true", "no_proxy": "localhost"}.items():
            patch.setenv(name, value)
        with Chrome(options, ChromeService(driver)) as session:
            session.downloads = downloads
            yield session


class Page:
    def __init__(self, browser, viewer):
        self.browser, self.viewer, self.js = browser, viewer, browser.execute_script

    def open(self, lines, tab="audit"):
        self.viewer.show(lines)
        if not self.browser.current_url.startswith(self.viewer.url.partition("#")[0]):
            self.browser.get(self.viewer.url)
            self.wait(".review")
        self.js("sessionStorage.reviewer = arguments[0]", json.dumps(REVIEWER))
        self.js("document.querySelector('dialog[open]')?.close()")
        self.go(tab)

    def go(self, tab):
        self.js(f"history.pushState(0, '', '#/jobs/local/{tab}'); dispatchEvent(new Event('hashchange'))")
        self.wait("main h1")
        self.rest()

    def rest(self):
        """Until the page takes an answer."""
        self.wait("body:not(:has([aria-busy=true], .settling))")

    def wait(self, selector, text=""):
        from selenium.webdriver.support.wait import WebDriverWait

        WebDriverWait(self.browser, 90, 0.05).until(lambda _: any(text in each for each in self.texts(selector)))

    def texts(self, selector):
        return self.js("return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)

    def press(self, keys):
        """Returns once the page has dealt with them."""
        from selenium.webdriver import ActionChains

        ActionChains(self.browser, duration=0).send_keys(keys).perform()
        self.rest()

    def raw_key(self, **event):
        self.browser.execute_cdp_cmd("Input.dispatchKeyEvent", {"type": "rawKeyDown", **event})
        self.rest()

    def click(self, selector):
        self.browser.find_element("css selector", selector).click()
        self.rest()

    @contextmanager
    def narrow(self):
        size = {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        try:
            yield
        finally:
            self.browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
