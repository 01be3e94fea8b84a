import io
import struct
import tracemalloc

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from matrec_dist.data import brightness, decoding, pillow_raster, rasters, tiff_pages
from matrec_dist.data.photos import Photo
from matrec_dist.data.reader import Reader
from matrec_dist.data.sources import ArrayPhoto, BytesPhoto
from matrec_dist.data.stacks import with_pages
from matrec_dist.data.tiff import stored_values
from matrec_dist.errors import UnreadablePhoto
from tests.helpers import texture

RGB = texture("blobs", 0, (60, 84))
RGB[:8, -8:], RGB[-8:, -8:] = 255, 0
GREY = RGB[..., 1]
PLANES = RGB.transpose(2, 0, 1)
NODATA = 42113


def tiff(values, **options):
    tifffile.imwrite(stream := io.BytesIO(), values, **options)
    return stream.getvalue()


def pillow(picture, form="TIFF", **options):
    picture.save(stream := io.BytesIO(), form, **options)
    return stream.getvalue()


def read(content, size=512, **reader):
    return BytesPhoto(content, reader=Reader(**reader)).read(size)


def error(image, expected):
    return abs(image.rgb.astype(int) - np.atleast_3d(expected)).mean()


def twelve(values):
    return np.rint(values * (4095 / 255)).astype(np.uint16)


def names(*bands):
    items = "".join(f'<Item name="C" sample="{n}" role="colorinterp">{name}</Item>' for n, name in enumerate(bands))
    return [(42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>")]


SAMPLES = {"photometric": "minisblack", "planarconfig": "contig"}
FIVE = np.dstack([RGB, ~RGB[..., :2]])
CLEAN = {
    "planar": (tiff(twelve(PLANES), photometric="rgb", planarconfig="separate"), RGB),
    "planar tiles": (tiff(PLANES, photometric="rgb", planarconfig="separate", tile=(16, 32), compression="zstd"), RGB),
    "big-endian strips": (tiff(twelve(RGB), byteorder=">", rowsperstrip=7, compression="lzw", predictor=True), RGB),
    "BigTIFF": (tiff(RGB, bigtiff=True), RGB),
    "white is zero": (tiff(~GREY, photometric="miniswhite"), GREY),
    "white is zero, 16 bits": (tiff(~GREY * np.uint16(257), photometric="miniswhite"), GREY),
    "float colour": (tiff(RGB / np.float32(255), photometric="rgb", compression="zlib", predictor=True), RGB),
    "float64": (tiff(GREY / 255), GREY),
    "float16": (tiff((GREY / 255).astype("f2")), GREY),
    "tiny floats": (tiff(GREY * 1e-9), GREY),
    "signed": (tiff(GREY.astype("i2") * 10 - 1000), GREY),
    "packed 12 bits": (tiff(twelve(GREY), bitspersample=12), GREY),
    "three bands": (tiff(twelve(RGB), **SAMPLES), RGB),
    "five bands": (tiff(twelve(FIVE), **SAMPLES), RGB),
    "five bands as scikit-image saves them": (tiff(twelve(FIVE)), RGB),
    "named bands": (tiff(FIVE[..., ::-1], **SAMPLES, extratags=names("", "", "Blue", "Green", "Red")), RGB),
    "an extra band": (tiff(np.dstack([RGB, GREY * 0]), photometric="rgb", extrasamples=["unspecified"]), RGB),
    "grey and an extra band": (tiff(np.dstack([GREY, GREY * 0]), **SAMPLES, extrasamples=["unspecified"]), GREY),
    "ImageJ channels": (tiff(PLANES, imagej=True, photometric="minisblack", metadata={"axes": "CYX"}), RGB),
    "OME channels": (tiff(PLANES, ome=True, photometric="minisblack", metadata={"axes": "CYX"}, tile=(16, 16)), RGB),
    "two channels": (tiff(PLANES[:2], imagej=True, metadata={"axes": "CYX"}), RGB * np.uint8([1, 1, 0])),
    "palette": (tiff(~GREY, colormap=np.tile(np.arange(65535, -1, -257, dtype="u2"), (3, 1))), GREY),
    "fax 3": (pillow(Image.fromarray(GREY > 128), compression="group3"), (GREY > 128) * 255),
    "fax 4": (pillow(Image.fromarray(GREY > 128), compression="group4"), (GREY > 128) * 255),
    "PackBits": (pillow(Image.fromarray(RGB), compression="packbits"), RGB),
    "JPEG 2000": (pillow(Image.fromarray(RGB), "JPEG2000"), RGB),
}
LOSSY = {
    "JPEG": pillow(Image.fromarray(RGB), compression="jpeg", quality=95),
    "JPEG tiles": tiff(RGB, compression="jpeg", compressionargs={"level": 98}, tile=(32, 32)),
    "YCbCr": pillow(Image.fromarray(RGB).convert("YCbCr")),
    "Lab": pillow(Image.fromarray(RGB).convert("LAB")),
    "premultiplied": tiff(np.dstack([RGB // 4 * 3, GREY * 0 + 191]), photometric="rgb", extrasamples=["assocalpha"]),
}


@pytest.mark.parametrize("name", [*CLEAN, *LOSSY])
def test_each_kind_of_file_gives_the_clean_picture_whole_and_by_window(name):
    content, expected = CLEAN.get(name) or (LOSSY[name], RGB)
    whole = read(content)
    assert error(whole, expected) < (0.05 if name in CLEAN else 3)
    assert whole.mask.all()
    with BytesPhoto(content).opened() as picture:
        assert picture.header.pages == 1
        assert (picture.window(slice(13, 70), slice(30, 67)).rgb == whole.rgb[13:, 30:67]).all()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_windows_are_of_the_upright_picture(orientation):
    content = tiff(RGB, tile=(16, 16), extratags=[(274, "H", 1, orientation)])
    expected = np.asarray(Image.open(io.BytesIO(content)).convert("RGB"))
    with BytesPhoto(content).opened() as picture:
        assert (picture.window(slice(3, 40), slice(20, 55)).rgb == expected[3:40, 20:55]).all()


def test_bands_are_chosen_and_a_missing_one_is_named():
    content = tiff(FIVE, **SAMPLES)
    assert error(read(content, bands=(3, 2, 1)), RGB[..., ::-1]) == 0
    assert error(read(content, bands=(5,)), ~GREY) == 0
    assert error(ArrayPhoto(FIVE, reader=Reader(bands=(5,))).read(512), ~GREY) == 0
    assert "bands=3,2,1" in BytesPhoto(content).load(64).notes[0]
    with pytest.raises(UnreadablePhoto, match=r"has 5 bands.*band 6"):
        read(content, bands=(6,))


@pytest.mark.parametrize(
    ("values", "hole"),
    [(twelve(GREY), 65535), (GREY / 255, np.nan), (GREY / np.float32(255), -9999), (GREY / np.float32(255), -3.4e38)],
)
def test_nodata_is_outside_the_mask_and_does_not_set_the_brightness(values, hole):
    values = values.copy()
    values[:20, :20] = hole
    image = read(tiff(values, extratags=[] if np.isnan(hole) else [(NODATA, "s", 0, str(hole))]))
    assert (~image.mask).sum() == 400 == (~image.mask[:20, :20]).sum()
    assert (image.rgb[20:, :, 0] == GREY[20:]).all()


def test_a_colour_pixel_has_data_unless_every_band_lacks_it():
    values = RGB.copy()
    values[:4, :, 0] = 0
    assert (read(tiff(values, extratags=[(NODATA, "s", 0, "0")])).mask == values.any(axis=2)).all()


@pytest.mark.parametrize(("dtype", "colour"), [("u2", False), ("u2", True), ("f4", False)])
def test_brightness_has_no_jumps_and_does_not_hang_on_one_pixel(dtype, colour):
    scene = (RGB if colour else GREY) / 255
    tops = np.geomspace(300, 60000, 110) if dtype == "u2" else np.geomspace(1e-3, 1e4, 330)  # 5% apart
    means = np.array([ArrayPhoto((scene * top).astype(dtype)).read(512).rgb.mean() for top in tops])
    assert abs(np.diff(np.log(means))).max() < 0.06
    hot = (scene * 3000).astype(dtype)
    plain = ArrayPhoto(hot.copy()).read(512)
    hot[30, 30] = 65535
    assert error(ArrayPhoto(hot).read(512), plain.rgb) < 0.1


@pytest.mark.parametrize(
    "options",
    [
        {"extratags": [(281, "H", 1, 4095)]},
        {"extratags": [(341, "H", 1, 4095)]},
        {"bitspersample": 12},
        {"ome": True, "metadata": {"SignificantBits": 12}},
        {"imagej": True, "metadata": {"min": 0, "max": 4095}},
    ],
)
def test_the_range_comes_from_the_user_then_the_tags_then_the_model(options):
    dark = twelve(GREY // 4)
    tagged, bare = tiff(dark, **options), tiff(dark)
    assert error(read(tagged, range=(0, 1000)), GREY // 4) == 0
    assert error(read(tagged, range=(0, 4095 / 4), range_given=True), GREY // 4 * 4) < 0.2
    assert error(read(bare, range=(0, 4095)), GREY // 4) == 0
    assert not BytesPhoto(tagged).load(64).notes
    assert "range=" in BytesPhoto(bare).load(64).notes[0]


def test_a_tag_that_repeats_a_hot_pixel_is_no_range():
    values = twelve(GREY)
    values[0, 0] = 50000
    assert error(read(tiff(values, extratags=[(281, "H", 1, 50000)])), GREY) < 0.1
    assert error(read(tiff(values, imagej=True, metadata={"min": 0, "max": 50000})), GREY) < 0.1


def test_a_models_range_spares_pictures_on_another_scale():
    for same in (RGB, RGB / 255, RGB * np.uint16(257)):
        assert error(ArrayPhoto(same, reader=Reader(range=(0, 4095))).read(512), RGB) == 0


def test_a_picture_far_outside_the_models_range_gets_a_note():
    notes = [ArrayPhoto(GREY * np.uint16(gain), reader=Reader(range=(0, 4095))).load(64).notes for gain in (16, 200)]
    assert notes[0] == ()
    assert "0 to 4095" in notes[1][0]


def test_the_common_range_follows_most_pictures():
    assert brightness.common_range(np.array([[10, 900], [40, 3900]] * 5)) == (0, 4095)
    assert brightness.common_range(np.array([[0, 2500]] * 20 + [[0, 65535]])) == (0, 5000)
    assert brightness.common_range(np.array([[29000, 30000], [29500, 31000]] * 5)) == (29000, 31000)


def test_the_first_reader_keeps_its_steps():
    for top, white in ((4000, 4095), (4200, 65535)):
        values = np.rint(GREY / 255 * top).astype("u2")
        assert error(read(tiff(values), version=1), np.rint(values / white * 255)) < 0.001
    assert error(read(CLEAN["ImageJ channels"][0], version=1), RGB[..., 0]) == 0


STACK = np.stack([np.roll(PLANES, 9 * page, axis=2) for page in range(4)])


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (STACK, {"imagej": True, "metadata": {"axes": "ZCYX"}}),
        (STACK, {"imagej": True, "metadata": {"axes": "TCYX"}, "truncate": True}),
        (STACK.swapaxes(0, 1), {"ome": True, "metadata": {"axes": "CZYX"}, "compression": "zlib"}),
        (STACK.transpose(0, 2, 3, 1), {"photometric": "rgb", "metadata": None}),
    ],
)
def test_each_page_of_a_stack_is_a_source(values, options):
    pages = with_pages([BytesPhoto(tiff(values, **{"photometric": "minisblack"} | options))])
    assert [page.page for page in pages] == [1, 2, 3, 4]
    assert [error(page.read(512), STACK[page.page - 1].transpose(1, 2, 0)) for page in pages] == [0] * 4


def test_pages_of_any_size_keep_their_order_and_only_marked_copies_are_left_out():
    pages = [RGB, RGB[::2, ::2], ~RGB]
    content = pillow(Image.fromarray(RGB), save_all=True, append_images=[Image.fromarray(page) for page in pages[1:]])
    found = with_pages([BytesPhoto(content)])
    assert [error(page.read(512), expected) for page, expected in zip(found, pages, strict=True)] == [0] * 3
    with tifffile.TiffWriter(stream := io.BytesIO()) as writer:
        writer.write(RGB, metadata=None)
        writer.write(RGB[::7, ::7], subfiletype=1, metadata=None)
    assert len(with_pages([BytesPhoto(stream.getvalue())])) == 1


def test_no_page_is_lost_silently(tmp_path):
    content = pillow(Image.fromarray(RGB), save_all=True, append_images=[Image.fromarray(RGB)] * 3)
    third = tifffile.TiffFile(io.BytesIO(content)).pages[2].offset
    with pytest.raises(UnreadablePhoto, match="after page 2"):
        read(content[:third])
    (tmp_path / "stack.jpg").write_bytes(content)
    with pytest.raises(UnreadablePhoto, match="4 pages"):
        with_pages([Photo(str(tmp_path / "stack.jpg"), "")])[0].read(64)


def test_limits_are_judged_from_the_header(monkeypatch):
    with pytest.raises(UnreadablePhoto, match="1025 bands"):
        read(tiff(np.zeros((2, 2, 1025), "u1"), **SAMPLES))
    claim = tiff(GREY, ome=True).replace(b'SizeZ="1" SizeT="1"', b'SizeZ="99999999999"')
    with pytest.raises(UnreadablePhoto, match="10,000 pages"):
        read(claim)
    monkeypatch.setattr(tiff_pages, "MAX_PAGES", 3)
    with pytest.raises(UnreadablePhoto, match="3 pages"):
        read(tiff(STACK[:, 0], photometric="minisblack"))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from(sorted(CLEAN)), st.lists(st.tuples(st.integers(4, 400), st.integers(0, 255)), max_size=4))
def test_a_damaged_tiff_is_read_or_refused(name, edits):
    content = bytearray(CLEAN[name][0])
    for place, value in edits:
        content[place % len(content)] = value
    try:
        assert with_pages([BytesPhoto(bytes(content))])[0].read(64).rgb.dtype == np.uint8
    except UnreadablePhoto as refusal:
        assert "\n" not in str(refusal)  # noqa: PT017


def test_labels_come_as_stored():
    labels = (GREY > 128) * np.uint16(300)
    for options in ({"photometric": "miniswhite"}, {"byteorder": ">", "imagej": True}, {"compression": "lzw"}):
        assert (stored_values(tiff(labels, **options)).values == labels).all()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.2, "PhysicalSizeY": 0.4}}, (0.2, 0.4, "um")),
        ({"ome": True, "metadata": {"PhysicalSizeX": 5, "PhysicalSizeXUnit": "nm"}}, (5, 5, "nm")),
        ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": "micron"}}, (0.25, 0.25, "um")),
        ({"imagej": True, "resolution": (72, 72), "metadata": {"unit": "inch"}}, None),
        ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": "pixel"}}, None),
        ({"resolution": (20000, 20000), "resolutionunit": "centimeter"}, (5e-5, 5e-5, "cm")),
        ({"resolution": (118.11, 118.11), "resolutionunit": "centimeter"}, None),
        ({"resolution": (300, 300)}, None),
        ({"extratags": [(34682, "s", 0, "[Scan]\r\nPixelWidth=2e-8\r\nPixelHeight=2e-8\r\n")]}, (2e-8, 2e-8, "m")),
        ({}, None),
    ],
)
def test_pixel_sizes_are_read_and_printing_resolutions_are_not(options, expected):
    assert BytesPhoto(tiff(GREY, **options)).header().pixel_size == expected


@pytest.mark.parametrize(
    ("epsg", "corner", "step", "metres"),
    [
        (32633, (391_000, 5_820_000), 0.05, 0.05),
        (32756, (334_000, 6_252_000), 2, 2),
        (3857, (-13_600_000, 8_399_738), 2, 1),
        (4326, (-70.5, -33.4), 1e-5, 1.016),
    ],
)
def test_maps_that_gdal_wrote_have_their_place_scale_mask_and_pyramid(epsg, corner, step, metres, tmp_path):
    rasterio = pytest.importorskip("rasterio")
    from rasterio.warp import transform

    grid = rasterio.Affine(step, 0, corner[0], 0, -step, corner[1])
    profile = {"width": 84, "height": 60, "count": 3, "dtype": "uint8", "crs": f"EPSG:{epsg}", "transform": grid}
    with rasterio.open(tmp_path / "a.tif", "w", **profile, tiled=True, blockxsize=16, blockysize=16) as out:
        out.write(PLANES)
        out.write_mask(GREY > 100)
        out.build_overviews([2, 4])
    [photo] = with_pages([Photo(str(tmp_path / "a.tif"), "")])
    image, header, _ = photo.load(512)
    [longitude], [latitude] = transform(f"EPSG:{epsg}", "EPSG:4326", [corner[0] + 42 * step], [corner[1] - 30 * step])
    assert header.place == pytest.approx((latitude, longitude), abs=2e-6)
    assert header.pixel_size.metres == pytest.approx(metres, rel=0.002)
    assert (header.georeference.epsg, header.tile, header.levels) == (epsg, (16, 16), ((30, 42), (15, 21)))
    assert (image.mask == (GREY > 100)).all()
    assert (image.rgb[image.mask] == RGB[image.mask]).all()
    tifffile.imwrite(tmp_path / "b.tif", GREY, extratags=header.georeference.tags)
    with rasterio.open(tmp_path / "b.tif") as copy:
        assert (copy.crs.to_epsg(), copy.transform) == (epsg, grid)


def test_a_tiled_tiff_of_any_size_is_read_by_window_with_one_range():
    ramp = (np.arange(1024, dtype="u2") * 4)[None].repeat(1024, axis=0)
    tiles = (ramp if n % 20 == 10 or not n else None for n in range(400))
    content = tiff(tiles, shape=(20480, 20480), dtype="u2", tile=(1024, 1024), compression="zstd")
    with BytesPhoto(content, reader=Reader(range=(0, 4095))).opened() as picture:
        window = picture.window(slice(20000, 20002), slice(10239, 11264))
    assert (window.rgb[0, :, 0] == np.rint(np.r_[0, ramp[0]] * (255 / 4095))).all()
    with pytest.raises(UnreadablePhoto, match="256 megapixels"):
        read(content, size=None)


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_a_photos_gps_position_is_read_and_junk_exif_spoils_nothing():
    exif = Image.Exif()
    exif[0x8825] = {1: "S", 2: (33.0, 51.0, 36.0), 3: "W", 4: (70.0, 30.0, 0.0)}
    for form in ("JPEG", "TIFF"):
        assert BytesPhoto(pillow(Image.fromarray(RGB), form, exif=exif.tobytes())).header().place == (-33.86, -70.5)
    for junk in (b"Exif\0\0nonsense at all", b"Exif\0\0II*\0" + struct.pack("<I", 10**9), b"Exif\0\0MM"):
        assert error(read(pillow(Image.fromarray(RGB), "JPEG", quality=95, exif=junk)), RGB) < 3


@pytest.mark.parametrize(("name", "content"), [("a.jxl", b"\xff\x0a" + bytes(40)), ("a.jpg", b"\xff\x0a" + bytes(40))])
def test_a_format_that_is_not_read_is_named(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UnreadablePhoto, match="JPEG XL"):
        Photo(str(tmp_path / name), "").read(64)


def test_a_huge_file_is_refused_before_it_is_read(tmp_path):
    with open(tmp_path / "a.ppm", "wb") as file:
        file.write(b"P6\n30000 30000\n255\n")
        file.truncate(27 * 10**8)

    tracemalloc.start()
    with pytest.raises(UnreadablePhoto, match="256 megapixels"):
        Photo(str(tmp_path / "a.ppm"), "", f"{27 * 10**8}:0").read(512)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7


def encoded_png(values):

    return cv2.imencode(".png", values)[1].tobytes()


TURNED = Image.Exif()
TURNED[274] = 6
IN_STRIPS = {
    "PNG": pillow(Image.fromarray(RGB), "PNG", exif=TURNED),
    "clear PNG": pillow(Image.fromarray(np.dstack([RGB, GREY])), "PNG"),
    "palette PNG": pillow(Image.fromarray(RGB).quantize(12), "PNG", transparency=3),
    "1-bit PNG": pillow(Image.fromarray(GREY > 128), "PNG"),
    "16-bit PNG": encoded_png(twelve(RGB)),
    "16-bit grey PNG": encoded_png(twelve(GREY)),
    "BMP": pillow(Image.fromarray(RGB[:, :83]), "BMP"),
    "palette BMP": pillow(Image.fromarray(RGB).quantize(200), "BMP"),
    "PPM": pillow(Image.fromarray(RGB), "PPM"),
    "16-bit PGM": pillow(Image.fromarray(twelve(GREY)), "PPM"),
    "WebP": pillow(Image.fromarray(RGB), "WEBP"),
    "TIFF": CLEAN["big-endian strips"][0],
}


@pytest.mark.parametrize("name", IN_STRIPS)
def test_a_large_picture_read_in_strips_is_the_one_read_at_once(name, monkeypatch):
    photo = BytesPhoto(IN_STRIPS[name])
    photo = BytesPhoto(photo.content, pillow(Image.fromarray(np.tri(*photo.header().shape, 20, bool)), "PNG"))
    full, half = photo.read(None), photo.read(42)
    for module in (rasters, decoding, pillow_raster):
        monkeypatch.setattr(module, "PIXELS_AT_ONCE", 1000)
    monkeypatch.setattr(decoding, "_STRIP_PIXELS", 600)
    monkeypatch.setattr("matrec_dist.data.large_rasters._BLOCK_BYTES", 900)
    assert (photo.read(None).rgb == full.rgb).all()
    assert (photo.read(None).mask == full.mask).all()
    assert abs(photo.read(42).rgb.astype(int) - half.rgb).max() <= 1
    assert (photo.read(42).mask == half.mask).mean() > 0.93
    with photo.opened() as picture:
        for rows in (slice(40, 55), slice(5, 30)):
            window = picture.window(rows, slice(9, 50))
            assert (window.rgb == full.rgb[rows, 9:50]).all()
            assert (window.mask == full.mask[rows, 9:50]).all()
    with pytest.raises(UnreadablePhoto):
        read(photo.content[: len(photo.content) * 2 // 3])
