"""From Enter to the labelling page's next screenful: python -m benchmarks.labelling DATA [LABELS...]

DATA holds fmd/. The heap is 20,000 photos: FMD's, each twenty times, with made-up vectors as wide as `deep`'s,
since the time does not depend on their values. The server and headless Chromium share the machine's cores.
"""

import os
import sys
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import median

import numpy as np
from playwright.sync_api import Page, sync_playwright

from benchmarks.measure import header, row
from matrec_dist.data.photos import Photo
from matrec_dist.labelling.heap import Heap, Words, unit
from matrec_dist.labelling.labels import LabelFile
from matrec_dist.labelling.server import serving
from matrec_dist.labelling.session import Session
from matrec_dist.learners.novelty import WIDTH
from tests.browser import launch

PHOTOS, TEXT_WIDTH, REPEATS = 20_000, 768, 5
CLASSES = [f"type_{number}" for number in range(10)]
#: Accepts the suggestions. Gives the seconds until the next ones are on the page, and until their pictures are.
ACCEPT = """async () => {
  const grid = document.getElementById("grid");
  const began = performance.now();
  const listed = new Promise((done) => new MutationObserver(done).observe(grid, { childList: true }));
  document.getElementById("accept").click();
  await listed;
  const seconds = [(performance.now() - began) / 1000];
  await Promise.all([...grid.querySelectorAll("img")].map((image) => image.decode()));
  return [...seconds, (performance.now() - began) / 1000];
}"""


def linked_photos(data: Path, folder: Path) -> list[Photo]:
    originals = sorted((data / "fmd/image").absolute().glob("*/*.jpg"))
    for number in range(PHOTOS):
        os.symlink(originals[number % len(originals)], folder / f"{number}.jpg")
    return [Photo(str(folder / f"{number}.jpg"), f"{number}.jpg") for number in range(PHOTOS)]


def made_up_heap() -> Heap:
    """A photo's class is its id's last digit."""
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((len(CLASSES), WIDTH), np.float32)
    vectors = unit(centres[np.arange(PHOTOS) % len(CLASSES)] + 4 * rng.standard_normal((PHOTOS, WIDTH), np.float32))
    phrase_vector = cache(lambda phrase: unit(rng.standard_normal((1, TEXT_WIDTH), np.float32))[0])
    return Heap(np.arange(PHOTOS), vectors, Words(vectors[:, :TEXT_WIDTH].copy(), phrase_vector))


def screenfuls(page: Page, url: str) -> list[list[float]]:
    """The times of accepted screenfuls that were followed by suggestions, and not by a quicker random draw."""
    page.goto(url)
    page.wait_for_selector('#grid[aria-busy="false"]')
    times = []
    while len(times) < REPEATS:
        page.wait_for_timeout(200)
        accepting = page.locator(".chip.suggested").count()
        seconds = page.evaluate(ACCEPT)
        if accepting and page.locator(".chip.suggested").count():
            times.append(seconds)
    return times


def main(data: Path, counts: list[int]) -> None:
    header("labels so far", "suggestions (s)", "with their 24 pictures (s)", "slowest (s)")
    heap = made_up_heap()
    with tempfile.TemporaryDirectory() as root, sync_playwright() as playwright:
        photos = linked_photos(data, Path(root))
        page = launch(playwright).new_page(viewport={"width": 1280, "height": 800})
        for count in counts:
            labels = LabelFile(tempfile.mkdtemp(dir=root))
            session = Session(photos, labels, "")
            labelled = [replace(session.photos[id], label=CLASSES[id % len(CLASSES)]) for id in range(count)]
            labels.start(CLASSES, labelled)
            session.publish(heap)
            session.finish()
            with serving(session) as server:
                listed, drawn = zip(*screenfuls(page, server.url), strict=True)
            row(f"{count:,}", f"{median(listed):.2f}", f"{median(drawn):.2f}", f"{max(drawn):.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), [int(count) for count in sys.argv[2:]] or [100, 1000, 10_000])
