"""`suggest` and `label`, on a network with random weights."""

import json
import shlex
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from queue import Queue

import numpy as np
import pytest
import tifffile

import matrec_dist
from matrec_dist import UsageError
from matrec_dist.labelling.lists import labelled_in, read_heap
from tests.helpers import CLASSES, Counting, matrec, rows, save, texture, wait_for
from tests.networks.tiny import tiny_siglip


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MATREC_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield str(tiny_siglip(tmp_path_factory.mktemp("network")))


@pytest.fixture
def heap(tmp_path, monkeypatch):
    """48 photos in folders that are no classes, and a broken one."""
    monkeypatch.chdir(tmp_path)
    for name in CLASSES:
        for seed in range(16):
            save(tmp_path / "heap" / f"day{seed % 2}" / f"{name}-{seed}.png", texture(name, seed))
    (tmp_path / "heap/broken.jpg").write_bytes(b"\xff\xd8 not much of a photo")
    return "heap"


def true_class(path):
    return Path(path).name.partition("-")[0]


@contextmanager
def page(*arguments, **options):
    """`label` in a thread, once it has all its vectors, as a function that asks its server."""
    addresses, until = Queue(), threading.Event()
    with ThreadPoolExecutor() as pool:
        call = pool.submit(matrec_dist.label, *arguments, browser=False, announce=addresses.put, until=until, **options)
        try:
            wait_for(lambda: addresses.qsize() or (call.done() and call.result()))
            address = addresses.get()

            def ask(route, **body):
                with urllib.request.urlopen(
                    address.replace("/?", f"/api/{route}?"), json.dumps(body).encode()
                ) as answer:
                    return json.load(answer)

            wait_for(lambda: call.done() or not ask("state")["state"]["working"])
            yield ask
        finally:
            until.set()
        call.result()


def test_suggestions_follow_the_labels_and_an_edited_list_is_never_replaced(heap, network):
    Path("labels.csv").write_text("path,label\n")
    first = matrec_dist.suggest(heap, "runs/next.csv", labels="labels.csv", top=30, network=network)
    assert [path for path, _ in first.skipped] == ["heap/broken.jpg"]
    table = rows(Path("runs/next.csv"))
    assert {(*row,) for row in table} == {("path", "label", "reason")}
    assert {(row["label"], row["reason"]) for row in table} == {("", "representative")}
    assert {true_class(row["path"]) for row in table[:3]} == set(CLASSES)

    labels = {row["path"]: true_class(row["path"]) for row in table}
    slip = table[0]["path"]
    labels[slip] = next(name for name in CLASSES if name != labels[slip])
    Path("labels.csv").write_text("path,label\n" + "".join(f"{path},{name}\n" for path, name in labels.items()))
    progress = Counting()
    second = matrec_dist.suggest(heap, "runs/next.csv", labels="labels.csv", top=12, network=network, progress=progress)
    assert progress.totals["encoding"] == 0
    assert [row.label for row in second.rows] == [true_class(row.path) for row in second.rows]
    assert [(row.path, row.reason) for row in second.rows if row.path in labels] == [(slip, "likely wrong")]

    edited = Path("runs/next.csv").read_text().replace(",grain,", ",sand,")
    Path("runs/next.csv").write_text(edited)
    with pytest.raises(UsageError, match="corrected"):
        matrec_dist.suggest(heap, "runs/next.csv", network=network)
    assert Path("runs/next.csv").read_text() == edited


def test_the_command_on_the_page_trains_from_the_stored_vectors(heap, network):
    with page(heap, "runs/labels", classes=CLASSES, network=network) as ask:
        assert rows(Path("runs/labels/labels.csv")) == []
        screen = ask("screen", kind="start")
        changes = [{"id": p["id"], "was": [], "labels": [true_class(p["name"])]} for p in screen["photos"]]
        state = ask("label", changes=changes)["state"]
    assert (state["labelled"], state["left"], state["unreadable"], state["can_search"]) == (24, 24, 1, True)
    matrec(*shlex.split(state["command"])[1:])
    results = json.loads(Path("runs/labels-model/results.json").read_text())
    assert results["classes"] == list(CLASSES)
    assert not {"scanning", "encoding"} & set(results["timings"])


def test_a_models_own_answers_dispute_a_wrong_folder(photos, searched, tmp_path):
    for photo in photos.glob("*/*.png"):
        folder = "blobs" if photo == photos / "grain/3.png" else photo.parent.name
        (tmp_path / "data" / folder).mkdir(parents=True, exist_ok=True)
        (tmp_path / "data" / folder / f"{photo.parent.name}-{photo.name}").write_bytes(photo.read_bytes())
    with page(tmp_path / "data", tmp_path / "labels", model=searched) as ask:
        screen = ask("screen", kind="start")
    assert screen["kind"] == "review"
    assert [(Path(p["name"]).name, p["labels"], p["suggested"]) for p in screen["photos"]] == [
        ("grain-3.png", ["blobs"], ["grain"])
    ]
    assert len(rows(tmp_path / "labels/labels.csv")) == 36


def test_guesses_and_the_names_of_days_are_not_labels(heap):
    Path("guesses.csv").write_text("path,label,reason\nheap/day0/bands-0.png,grain,unsure\n")
    Path("mine.csv").write_text("path,label\nheap/day1/bands-1.png,bands\nheap/day0/bands-2.png,\n")
    listing = read_heap([heap, "guesses.csv", "mine.csv"], model_classes=CLASSES)
    assert len(listing.photos) == 49
    assert {photo.name: photo.label for photo in listing.photos if photo.label} == {"heap/day1/bands-1.png": "bands"}


def test_the_pages_of_a_stack_are_labelled_one_by_one(tmp_path):
    tifffile.imwrite(tmp_path / "stack.tif", np.stack([texture(name, 0) for name in CLASSES]), photometric="rgb")
    with page(
        tmp_path / "stack.tif", tmp_path / "labels", classes=CLASSES, features="tiny", tiny={"encoding": "mean"}
    ) as ask:
        photos = ask("screen", kind="next")["photos"]
        ask("label", changes=[{"id": p["id"], "was": [], "labels": [CLASSES[int(p["name"][-1]) - 1]]} for p in photos])
    assert sorted((photo.page, photo.label) for photo in labelled_in(tmp_path / "labels")) == [*enumerate(CLASSES, 1)]


def test_a_users_own_labels_file_is_not_written_over(heap):
    Path("heap/labels.csv").write_text("Survey of 2026\nFile;Class\nday0/bands-0.png;bands\n")
    with pytest.raises(UsageError, match="did not write"):
        matrec_dist.label(heap, heap, preset="tiny")
