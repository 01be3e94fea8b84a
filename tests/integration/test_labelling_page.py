"""`matrec label` from start to finish, in headless Chromium."""

import json
import shlex
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser import launch
from tests.helpers import CLASSES, MATREC, matrec, rows, save, texture
from tests.networks.tiny import tiny_siglip

MARKUP = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MATREC_CACHE", str(tmp_path / "cache"))
    (tmp_path / "network").mkdir()
    return tiny_siglip(tmp_path / "network")


@contextmanager
def labelling(*arguments):
    command = [*MATREC, "label", "--no-browser", "--workers", "1", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:"), process.stderr.read()
            yield process, url
        finally:
            process.kill()


class Person:
    """Uses the page from the keyboard, and knows each photo's class by its file's name."""

    def __init__(self, browser, url):
        self.page = browser.new_page(viewport={"width": 1280, "height": 800})
        self.faults, origin = [], url.partition("/?")[0]
        self.page.on("pageerror", self.faults.append)
        self.page.on("dialog", self.faults.append)
        self.page.on("request", lambda request: request.url.startswith(f"{origin}/") or self.faults.append(request))
        self.page.goto(url)
        expect(self.page.locator("#accuracy-basis")).not_to_be_empty()
        expect(self.page.locator("#working")).to_be_hidden()
        self.wait()

    def wait(self):
        expect(self.page.locator("#grid")).to_have_attribute("aria-busy", "false")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def enter(self, key, text):
        self.press(key)
        self.page.keyboard.type(text)
        self.press("Enter")

    def go_on(self, key="Enter"):
        self.press(key)
        self.wait()

    def classes_shown(self):
        titles = self.page.locator(".tile").evaluate_all("tiles => tiles.map((tile) => tile.title)")
        return [true_class(title) for title in titles]

    def label_each(self):
        self.press(*(str(CLASSES.index(name) + 1) for name in self.classes_shown()))

    def sees(self, selector, text):
        expect(self.page.locator(selector)).to_have_text(text)


def true_class(path):
    return Path(path).name.partition("-")[0]


def saved():
    return {Path(row["path"]).name: row["label"] for row in rows(Path("runs/labels/labels.csv"))}


def test_from_a_heap_to_a_model(browser, network):
    for name in CLASSES:
        for seed in range(50):
            save(Path("heap", f"{name}-{seed}{MARKUP}.png"), texture(name, seed))
    before = {path: path.read_bytes() for path in Path("heap").iterdir()}
    arguments = "heap", "-o", "runs/labels", "--network", network

    with labelling(*arguments) as (process, url):
        person = Person(browser, url)
        for name in CLASSES:
            person.enter("+", name)
        person.sees("#classes .name", list(CLASSES))
        person.label_each()
        person.sees("#labelled", "24")
        person.go_on()

        # The model has learnt, and its suggestions are not labels until they are accepted. That can be undone.
        suggestions = [f"{name}?" for name in person.classes_shown()]
        person.sees(".chip.suggested", suggestions)
        assert len(saved()) == 24
        person.go_on()
        assert len(saved()) == 48
        person.sees("#title", "Drawn at random, to measure accuracy")
        person.press("u")
        person.sees(".chip.suggested", suggestions)
        assert len(saved()) == 24
        person.go_on()
        person.page.get_by_role("button", name="Test").click()
        person.wait()
        person.sees(".chip", [])
        person.label_each()
        person.sees("#labelled", "72")
        person.sees("#accuracy", "100%")
        assert person.page.locator(".tile img").evaluate_all("images => images.every((image) => image.naturalWidth)")

        process.kill()
        process.wait()
        person.press("x")
        person.sees("#status", "Not saved")
        expect(person.page.locator("#problem")).to_contain_text("not answering")
    assert saved() == {name: true_class(name) for name in saved()}

    with labelling(*arguments) as (process, url):
        person, other = Person(browser, url), Person(browser, url)
        person.sees("#labelled", "72")
        person.sees("#accuracy", "100%")

        # Search, enlarge, a second label and a new class; then another tab merges that class away.
        person.enter("/", "grain")
        person.sees("#title", "Best matches for “grain”")
        first = person.classes_shown()[0]
        person.press("z")
        expect(person.page.locator("#large-name")).to_contain_text(MARKUP)
        person.press("Escape", "Space")
        person.enter("+", MARKUP)
        person.sees(".chip.saved", [MARKUP])
        person.press("ArrowLeft", f"Shift+Digit{CLASSES.index(first) + 1}")
        person.sees(".chip.saved", [first, MARKUP])
        assert f"{first};{MARKUP}" in saved().values()
        other.page.get_by_label(f"Rename, merge or browse {MARKUP}").press("Enter")
        other.page.keyboard.type(first)
        other.sees("#rename-button", "Merge")
        other.press("Enter")
        person.sees(".chip.saved", [first])

        command = person.page.locator("#command").text_content()
        assert person.faults + other.faults == []
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        assert f"holds 73 labels; train with: {command}" in process.stderr.read()

    matrec(*shlex.split(command)[1:])
    results = json.loads(Path("runs/labels-model/results.json").read_text())
    assert (results["classes"], results["accuracy"]) == (list(CLASSES), 1)
    assert "encoding" not in results["timings"]
    assert {path: path.read_bytes() for path in Path("heap").iterdir()} == before


def test_from_a_models_mistakes_to_better_labels(browser, network):
    misfiled = {("bands", 0): "blobs", ("grain", 0): "bands"}
    for name in CLASSES:
        for seed in range(20):
            save(Path("data", misfiled.get((name, seed), name), f"{name}-{seed}.png"), texture(name, seed))
    matrec("train", "data", "-o", "runs/first", "--network", network, "--workers", 1)

    with labelling("data", "-o", "runs/labels", "--model", "runs/first") as (_, url):
        person = Person(browser, url)
        person.sees("#title", "Labels that the model disputes")
        person.sees("#review-count", "2")
        expect(person.page.locator(".tile")).to_have_count(2)
        corrected, confirmed = person.classes_shown()
        person.sees(".reason .name", [f"Model: {corrected}", f"Model: {confirmed}"])
        person.press(str(CLASSES.index(corrected) + 1))
        person.sees("#accept-text", "Confirm 1 label")
        person.go_on()
        person.sees("#empty-title", "Nothing to review")
        person.page.reload()
        person.sees("#empty-title", "Every photo is done")
        command = person.page.locator("#command").text_content()
        assert person.faults == []

    assert len(saved()) == 60
    assert {name: label for name, label in saved().items() if label != true_class(name)} == {
        f"{confirmed}-0.png": misfiled[confirmed, 0]
    }
    matrec(*shlex.split(command)[1:], "--workers", 1)
    assert "encoding" not in json.loads(Path("runs/labels-model/results.json").read_text())["timings"]
