"""Files of every released format version, in formats/, must keep opening and giving their recorded answers."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import zarr

import matrec_dist
from matrec_dist.store import archive
from matrec_dist.store.store import Store
from tests.helpers import matrec, texture

FORMATS = Path(__file__).parent / "formats"
PHOTOS = sorted(FORMATS.glob("photos/*.png"))


@pytest.mark.parametrize("path", sorted(FORMATS.glob("model-*/*.matrec")), ids=lambda path: path.stem)
def test_a_released_model_gives_its_recorded_probabilities(path):
    found = [
        result.shares if hasattr(result, "shares") else result.probabilities
        for result in matrec_dist.load(path).predict(PHOTOS)
    ]
    assert found == [
        pytest.approx(recorded, abs=0.02) for recorded in json.loads(path.with_suffix(".json").read_text())
    ]


def test_a_released_index_and_its_store_open_whole():
    index = FORMATS / "index-1"
    for query in ({"material": "blobs"}, {"like": FORMATS / "photos/blobs.png"}):
        assert matrec_dist.find(index, **query)[0]["path"] == "photos/blobs.png"
    store = Store(str(index / "store.zarr")).open(create=False)
    places = store.locate(column for columns in store.tables().values() for column in columns)
    assert [len(store.read_each(column, list(rows.values()))) for column, rows in places.items()] == [len(PHOTOS)] * 4


def test_a_model_is_a_plain_zipped_zarr_group(searched):
    with zarr.storage.ZipStore(searched / "model.matrec") as store:
        group = zarr.open_group(store, mode="r")
        assert (group.attrs["matrec_model"], group["dictionaries.0.centres"].shape[0]) == (2, 24)


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return target


@pytest.mark.parametrize(
    ("member", "old", "new", "message"),
    [
        ("zarr.json", b'"matrec_model": 2', b'"matrec_model": 3', "newer matrec"),
        ("zarr.json", b'"calibration": 1', b'"calibration": 9', "newer matrec"),
        ("zarr.json", b'"size": 512', b'"size": 99999999', "damaged"),
        ("zarr.json", b'"feature": "', b'"feature": "os.system ', "needs the feature"),
        ("zarr.json", b'"words": 24', b'"words": 90000', "damaged"),
        ("dictionaries.0.centres/zarr.json", b"24,", b"24000000000,", "declares a size"),
        ("dictionaries.0.centres/zarr.json", b'"bytes"', b'"numcodecs.pickle"', "plain numbers"),
    ],
)
def test_a_newer_or_absurd_model_gets_one_clear_line(member, old, new, message, searched, photos, tmp_path):
    path = rewritten(
        searched / "model.matrec", tmp_path / "m", lambda n, data: data.replace(old, new) if n == member else data
    )
    [line] = matrec("predict", path, photos / "bands/0.png", status=1).stderr.splitlines()
    assert message in line


def test_a_cut_model_and_a_tree_that_points_outside_itself_are_damaged(searched, segmenter, tmp_path):
    (tmp_path / "cut").write_bytes((searched / "model.matrec").read_bytes()[:5000])
    attributes, arrays = archive.read(str(segmenter / "model.matrec"))
    arrays["segments.children"] += np.int32(10**8)
    (tmp_path / "wild").write_bytes(archive.pack(attributes, arrays))
    for name in ("cut", "wild"):
        with pytest.raises(matrec_dist.MatrecError, match="damaged"):
            matrec_dist.load(tmp_path / name).predict(texture("grain", 0))


def test_a_newer_store_is_refused_and_a_foreign_folder_left_alone(photos, tmp_path):
    store = shutil.copytree(FORMATS / "index-1/store.zarr", tmp_path / "store.zarr")
    (store / "zarr.json").write_text('{"attributes": {"matrec_store": 2}}')
    for folder, message in ((store, "newer matrec"), (photos, "not a matrec store")):
        with pytest.raises(matrec_dist.MatrecError, match=message):
            matrec_dist.train(photos, tmp_path / "run", preset="tiny", store=folder)
