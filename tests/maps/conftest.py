import pytest

import matrec_dist
from matrec_dist.maps import labelling, tasks
from matrec_dist.measuring import regions
from tests.helpers import CLASSES, mosaic, save


@pytest.fixture(scope="session")
def pixel_run(tmp_path_factory):
    root = tmp_path_factory.mktemp("pixel_run")
    for seed in range(12):
        pixels, labels = mosaic(seed)
        save(root / f"data/images/{seed}.png", pixels), save(root / f"data/labels/{seed}.png", labels)
    (root / "data/classes.txt").write_text("\n".join(CLASSES))
    matrec_dist.train(root / "data", root / "run", preset="pixels", heads={"steps": 300, "pixels": 10000}, workers=1)
    return root / "run"


@pytest.fixture
def model(pixel_run):
    return matrec_dist.load(pixel_run)


@pytest.fixture
def small_tiles(monkeypatch):
    """Call it, and a picture of a few hundred pixels each way is a large one."""

    def shrink():
        monkeypatch.setattr(labelling, "SIDE", 160)
        monkeypatch.setattr(regions, "SIDE", 200)
        monkeypatch.setattr(tasks, "LARGE", 100_000)

    return shrink
