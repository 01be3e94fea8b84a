"""Each walk-through is followed from its page, on photos whose answers are known."""

import json
import os
import signal
import subprocess
import urllib.request
from pathlib import Path

import cv2
import numpy as np
import pytest

from matrec_dist.features.network import IMAGE_TEXT
from tests.helpers import CLASSES, MATREC, class_folders, rows, save, texture, wait_for
from tests.networks.tiny import tiny_siglip
from tests.pages import ROOT, follow, search_on_a_cluster


@pytest.fixture
def _tiny_network(tmp_path_factory, monkeypatch):
    """In the hub's cache under the default network's name, so that the commands need no change and no download."""
    hub = tmp_path_factory.mktemp("hub")
    repository = hub / f"models--{IMAGE_TEXT.replace('/', '--')}"
    tiny_siglip(repository / "snapshots/tiny")
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("tiny")
    monkeypatch.setenv("HF_HUB_CACHE", str(hub))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("MATREC_CACHE", str(hub / "matrec"))


def true_class(path):
    return Path(path).name.partition("-")[0]


def label_two_screenfuls(*arguments, cwd):
    """What a person does on the page, through the requests that it makes."""
    with subprocess.Popen([*MATREC, *arguments, "--no-browser"], cwd=cwd, stdout=subprocess.PIPE, text=True) as server:
        address = server.stdout.readline().strip()

        def ask(route, **body):
            with urllib.request.urlopen(address.replace("/?", f"/api/{route}?"), json.dumps(body).encode()) as answer:
                return json.load(answer)

        try:
            wait_for(lambda: not ask("state")["state"]["working"])
            for kind in ("start", "next"):
                photos = ask("screen", kind=kind)["photos"]
                ask("label", changes=[{"id": p["id"], "was": [], "labels": [true_class(p["name"])]} for p in photos])
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0
    return subprocess.CompletedProcess(arguments, 0, address)


@pytest.mark.usefixtures("_tiny_network")
def test_from_a_heap_to_a_deployed_model(tmp_path):
    for material, look in zip(("brick", "concrete", "wood"), CLASSES, strict=True):
        for seed in range(24):
            save(tmp_path / f"photos/day{seed % 2}/{material}-{seed}.jpg", texture(look, seed), quality=95)
    save(tmp_path / "new.jpg", texture("blobs", 100), quality=95)
    *_, loaded, _, exported = follow("docs/walk-throughs/heap.md", tmp_path, label=label_two_screenfuls)

    answers = rows(tmp_path / "answers.csv")
    assert (len(rows(tmp_path / "runs/labels/labels.csv")), len(answers)) == (48, 72)
    assert sum(row["label"] == true_class(row["path"]) for row in answers) >= 68
    assert loaded.split()[0] == exported.split()[0] == "concrete"
    assert float(loaded.split()[1]) == pytest.approx(float(exported.split()[1]), abs=0.01)


def micrograph(seed):
    """Nine dark discs of 12, 20 and 28 pixels across, and the picture that labels them."""
    rng = np.random.default_rng(seed)
    labels = np.zeros((144, 144), np.uint8)
    for cell, radius in zip(np.ndindex(3, 3), rng.permutation([6, 10, 14] * 3), strict=True):
        centre = 24 + 48 * np.array(cell) + rng.integers(-6, 7, 2)
        cv2.circle(labels, centre.tolist(), int(radius), 1, cv2.FILLED)
    grey = cv2.GaussianBlur(np.where(labels, 90.0, 140.0), (0, 0), 0.8) + rng.normal(0, 5, labels.shape)
    return grey.astype(np.uint8), labels


def test_from_micrographs_to_particle_sizes(tmp_path):
    for seed in range(4):
        grey, labels = micrograph(seed)
        save(tmp_path / f"micrographs/images/{seed}.tif", grey)
        save(tmp_path / f"micrographs/labels/{seed}.png", labels)
        save(tmp_path / f"new-micrographs/{seed}.tif", micrograph(10 + seed)[0])
    count, *words = follow("docs/walk-throughs/particles.md", tmp_path)[-1].replace(",", "").split()
    assert count == "36"
    assert list(map(float, words[2:7:2])) == pytest.approx([2.4, 4.0, 5.6], abs=0.1)


@pytest.mark.usefixtures("_tiny_network")
def test_site_photos_against_a_schedule(tmp_path):
    looks = dict(zip(("formwork", "concrete", "rebar"), CLASSES, strict=True))
    class_folders(tmp_path / "materials")
    for material, look in looks.items():
        os.rename(tmp_path / "materials" / look, tmp_path / "materials" / material)
    timeline = [("north", 12, "formwork"), ("north", 18, "concrete"), ("east", 12, "rebar"), ("east", 25, "formwork")]
    for seed, (element, day, material) in enumerate([*timeline, ("west", 25, "rebar")], 100):
        save(tmp_path / f"site/{element}/IMG_202603{day}.jpg", texture(looks[material], seed), quality=95)
    page = "docs/walk-throughs/site.md"
    header, _, *verdicts = follow(page, tmp_path)[-1].splitlines()
    assert len(verdicts) == 3
    assert "\n".join(line.strip() for line in [header, *verdicts]) in (ROOT / page).read_text()


def test_a_search_on_a_cluster_of_this_machines_processes(tmp_path):
    """tests/integration follows the same page on SLURM."""
    search_on_a_cluster(tmp_path, lambda cluster_file: 'kind = "local"\nworkers = 2\n')
