import pytest

import matrec_dist
from tests.helpers import matrec, rows, save, texture, write_video

SHOWN = ("bands", "grain", "blobs")


@pytest.fixture
def walk(tmp_path):
    """A second of each class, and a photo beside it."""
    save(tmp_path / "site/still.png", texture("blobs", 70))
    write_video(tmp_path / "site/walk.mp4", [texture(name, 60) for name in SHOWN for _ in range(10)])
    return tmp_path / "site"


def test_predict_gives_a_row_for_each_time(searched, walk):
    table = rows(matrec("predict", searched, walk, "--every", "0.5", "--always-answer").stdout)
    assert [row["time"] for row in table] == ["", "0", "0.5", "1", "1.5", "2", "2.5"]
    assert [row["label"] for row in table[1::2]] == list(SHOWN)
    assert "page" not in table[0]


def test_an_index_finds_the_moment_and_remembers_its_step(searched, walk, tmp_path):
    made = matrec_dist.index(walk, tmp_path / "index", model=searched, every=0.5, tiles=1)
    assert (made["n_photos"], made["skipped"]) == (7, [])
    assert matrec_dist.index(walk, tmp_path / "index")["dropped"] == 0
    best = matrec_dist.find(tmp_path / "index", material="grain", top=2)
    assert sorted(row["time"] for row in best) == [1, 1.5]
    gallery = matrec_dist.find(tmp_path / "index", material="grain", top=2, gallery=True).decode()
    assert "walk.mp4 at 1.5 s" in gallery
    assert "no longer be read" not in gallery
