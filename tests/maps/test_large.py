import gc
from pathlib import Path

import cv2
import numpy as np
import pytest
import rasterio
import tifffile
from PIL import Image

import matrec_dist
from matrec_dist.data.sources import ArrayPhoto
from matrec_dist.learners.segmenter import likeliest
from matrec_dist.maps import labelling
from matrec_dist.model.scale import Scale
from tests.helpers import CLASSES, Counting, rows, save, texture

SHAPE = (400, 610)
FIELDS = ("x", "y", "area", "diameter", "length", "width")


def scene():
    """Grain, with a disc of blobs and a bar of bands across the seams."""
    truth = np.full(SHAPE, 2, np.uint8)
    cv2.circle(truth, (200, 200), 70, 1, -1)
    truth[300:350, 250:550] = 0
    textures = np.stack([texture(name, 7, SHAPE) for name in CLASSES])
    return np.take_along_axis(textures, truth[None, ..., None], axis=0)[0], truth


def geotiff(path, pixels, **options):
    height, width, count = pixels.shape
    layout = {"height": height, "width": width, "count": count, "dtype": "uint8", "photometric": "RGB"}
    transform = rasterio.Affine(0.05, 0, 500_000, 0, -0.05, 5_600_000)
    with rasterio.open(path, "w", "GTiff", crs="EPSG:32632", transform=transform, **layout, **options) as file:
        file.write(pixels.transpose(2, 0, 1))
    return path


def objects(folder):
    return sorted((row["class"], *(float(row[name]) for name in FIELDS)) for row in rows(folder / "objects.csv"))


@pytest.mark.parametrize("layout", [{"tiled": True, "blockxsize": 64, "blockysize": 64, "compress": "deflate"}, {}])
def test_a_map_in_tiles_is_the_map_in_one_piece_and_opens_in_gdal(model, small_tiles, tmp_path, layout):
    pixels, truth = scene()
    path = geotiff(tmp_path / "map.tif", pixels, **layout)
    model.predict(path, output=tmp_path / "whole", scale="native", probabilities=True)
    small_tiles()
    model.predict(path, output=tmp_path / "tiles", scale="native", probabilities=True, progress=(seen := Counting()))
    assert seen.totals["labelling tiles"] == 12

    with rasterio.open(tmp_path / "tiles/labels/map.tif") as made, rasterio.open(path) as given:
        assert (made.crs, made.transform, made.shape) == (given.crs, given.transform, SHAPE)
        assert (made.block_shapes, made.nodata, made.colorinterp[0].name) == ([(512, 512)], 255, "palette")
        labels = made.read(1)
    assert (labels == truth).mean() > 0.95
    assert (labels == tifffile.imread(tmp_path / "whole/labels/map.tif")).mean() > 0.999
    with rasterio.open(tmp_path / "tiles/probabilities/map.tif") as made:
        whole = tifffile.imread(tmp_path / "whole/probabilities/map.tif")
        assert made.transform == given.transform
        assert np.abs(made.read().transpose(1, 2, 0) - whole).mean() < 1e-3

    [shares] = rows(tmp_path / "tiles/shares.csv")
    assert shares["labels_file"] == "labels/map.tif"
    assert [float(shares[name]) for name in CLASSES] == pytest.approx(np.bincount(labels.ravel()) / labels.size, 1e-5)
    found = objects(tmp_path / "tiles")
    assert sum(row[3] for row in found) == pytest.approx(labels.size * 0.05**2)
    bar, disc = (max((row for row in found if row[0] == name), key=lambda row: row[3]) for name in CLASSES[:2])
    assert disc[1:3] == pytest.approx((500_010.025, 5_599_989.975), abs=0.2)
    assert (disc[4], bar[5], bar[6]) == pytest.approx((7, 15, 2.5), rel=0.15)
    in_one_piece = max((row for row in objects(tmp_path / "whole") if row[0] == bar[0]), key=lambda row: row[3])
    assert bar[1:] == pytest.approx(in_one_piece[1:], rel=0.01)
    assert {row["unit"] for row in rows(tmp_path / "tiles/objects.csv")} == {"m"}
    assert not (tmp_path / "tiles/.tiles").exists()


def test_a_stopped_map_resumes_on_workers_with_the_tiles_that_are_left(model, small_tiles, tmp_path):
    class Stopping(Counting):
        def advance(self, stage, done, total):
            if stage == "labelling tiles" and done == 5:
                raise KeyboardInterrupt

    path = geotiff(tmp_path / "map.tif", scene()[0], tiled=True)
    small_tiles()
    with pytest.raises(KeyboardInterrupt):
        model.predict(path, output=tmp_path / "out", scale="native", progress=Stopping())
    kept = sorted((tmp_path / "out/.tiles").glob("*/*.zip"))
    assert len(kept) == 5
    kept[0].write_bytes(kept[0].read_bytes()[:-100])
    model.predict(path, output=tmp_path / "out", scale="native", progress=(seen := Counting()))
    assert seen.totals["labelling tiles"] == 8

    # Workers have tiles of the usual size, so to them the map is one tile.
    model.predict(path, output=tmp_path / "workers", scale="native", workers=2, progress=(seen := Counting()))
    assert (seen.totals["labelling tiles"], seen.totals["measuring tiles"]) == (1, 8)
    labels, again = (tifffile.imread(tmp_path / name / "labels/map.tif") for name in ("out", "workers"))
    assert (labels == again).mean() > 0.999


def test_what_holds_no_data_is_void_and_counts_for_nothing(model, small_tiles, tmp_path):
    pixels = scene()[0].clip(1, 255)
    pixels[:, :330] = 0
    small_tiles()
    [result] = model.predict(geotiff(tmp_path / "a.tif", pixels, nodata=0), output="memory://maps/out", scale="native")
    assert sum(result.shares.values()) == pytest.approx(1)
    (tmp_path / "labels.tif").write_bytes(matrec_dist.files.read("memory://maps/out/labels/a.tif"))
    assert np.array_equal(tifffile.imread(tmp_path / "labels.tif") == 255, pixels[..., 0] == 0)


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_other_formats_are_labelled_in_tiles_too(model, small_tiles, tmp_path, suffix):
    path = save(tmp_path / f"in/a.{suffix}", scene()[0])
    [whole] = model.predict(path, scale="native", probabilities=True)
    small_tiles()
    model.predict(path, output=tmp_path / "out", scale="native", probabilities=True)
    assert (np.asarray(Image.open(tmp_path / "out/labels/a.png")) == whole.labels).mean() > 0.999
    assert np.abs(np.load(tmp_path / "out/probabilities/a.npy") - whole.probabilities).mean() < 1e-3


@pytest.mark.parametrize("factor", [0.4, 1.7])
def test_tiles_at_another_scale_agree_with_the_whole(model, small_tiles, monkeypatch, factor):
    pixels, truth = scene()
    shape = round(SHAPE[0] / factor), round(SHAPE[1] / factor)
    monkeypatch.setattr(labelling, "choose_scale", lambda *arguments: Scale(SHAPE, tiled=True))
    photo = cv2.resize(pixels, shape[::-1], interpolation=cv2.INTER_AREA)
    [whole] = model.predict(photo)
    small_tiles()
    [tiled] = model.predict(photo)
    assert (tiled.labels == whole.labels).mean() > 0.995
    assert (cv2.resize(tiled.labels, SHAPE[::-1], interpolation=cv2.INTER_NEAREST) == truth).mean() > 0.85


def test_a_released_segmenter_keeps_its_answers_in_tiles(small_tiles):
    released = matrec_dist.load(Path(__file__).parents[1] / "formats/model-1/forests.matrec")
    pixels = scene()[0]
    probabilities = released.model.examine([ArrayPhoto(pixels)])[0].probabilities
    expected = likeliest(probabilities, SHAPE)
    expected[cv2.resize(probabilities.max(axis=2), SHAPE[::-1]) < 0.6] = 255
    small_tiles()
    [result] = released.predict(pixels, min_confidence=0.6, probabilities=True)
    assert np.count_nonzero(result.labels != expected) <= 2  # ties, which rounding decides
    assert np.array_equal(result.probabilities, probabilities)


def test_no_tile_waits_for_the_garbage_collector(model, small_tiles, tmp_path):
    """Workers collect rarely, so a cycle that holds pixels makes their memory grow with the map."""
    path = geotiff(tmp_path / "map.tif", scene()[0], tiled=True, compress="deflate")
    small_tiles()
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        model.predict(path, output=tmp_path / "out", scale="native")
        gc.collect()
        held = [item for item in gc.get_referents(*gc.garbage) if isinstance(item, np.ndarray)]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert [array.shape for array in held if array.size >= 160 * 160] == []
