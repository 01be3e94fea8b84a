import io
import struct
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageCms

from matrec_dist.data.decoding import working_shape
from matrec_dist.data.photos import Photo
from matrec_dist.data.sources import ArrayPhoto
from matrec_dist.errors import NoEvidence, UnreadablePhoto
from tests.helpers import save, texture

pillow_heif.register_heif_opener()  # to write HEIC
CLEAN = texture("blobs", 0, (60, 84))
CLEAN[:8, :8], CLEAN[-8:, -8:] = 255, 0
MASK = np.zeros((60, 84), bool)
MASK[10:40, 20:70] = True
T = Image.Transpose
STORED = {1: None, 2: T.FLIP_LEFT_RIGHT, 3: T.ROTATE_180, 4: T.FLIP_TOP_BOTTOM, 5: T.TRANSPOSE, 6: T.ROTATE_90}
STORED |= {7: T.TRANSVERSE, 8: T.ROTATE_270}


def read(path, mask=None, size=512):
    return Photo(str(path), "", mask=mask and str(mask)).read(size)


def error(pixels, expected=CLEAN):
    assert pixels.shape == expected.shape
    return abs(pixels.astype(int) - expected).mean()


@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF", "BMP", "WEBP", "AVIF", "HEIF"])
def test_formats_are_known_by_content(form, tmp_path):
    path = save(tmp_path / "photo.JPG", CLEAN, format=form, **({} if form == "TIFF" else {"quality": 95}))
    assert error(read(path).rgb) <= (0 if form in ("PNG", "TIFF", "BMP") else 3)


@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_comes_upright_and_meets_an_upright_mask(orientation, form, tmp_path):
    stored, exif = Image.fromarray(CLEAN), Image.Exif()
    exif[0x0112] = orientation
    stored = stored if orientation == 1 else stored.transpose(STORED[orientation])
    options = {} if form == "TIFF" else {"quality": 95}
    path = save(tmp_path / "photo", stored, format=form, exif=exif.tobytes(), **options)
    mask = save(tmp_path / "mask.png", MASK)
    assert error(read(path, mask).rgb) < 3
    assert (read(path, mask).mask == MASK).all()
    assert read(path, mask, size=21).shape == (15, 21)


@pytest.mark.parametrize(("mode", "suffix"), [("P", "png"), ("CMYK", "tif"), ("CMYK", "jpg"), ("RGBA", "png")])
def test_colour_modes(mode, suffix, tmp_path):
    converted = Image.fromarray(CLEAN).convert(mode, palette=Image.Palette.ADAPTIVE)
    assert error(read(save(tmp_path / f"a.{suffix}", converted)).rgb) < 3.5


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_sixteen_bit_files_are_neither_clipped_nor_crushed(bits, grey, suffix, tmp_path):
    clean = CLEAN[..., [1, 1, 1]] if grey else CLEAN
    deep = np.rint(clean * ((2**bits - 1) / 255)).astype(np.uint16)
    path = tmp_path / f"a.{suffix}"
    if suffix == "tif":
        tifffile.imwrite(path, deep[..., 0] if grey else deep)
    else:
        cv2.imwrite(str(path), deep[..., 0] if grey else deep[..., ::-1])
    assert error(read(path).rgb, clean) == 0


def test_an_embedded_profile_is_applied(tmp_path):
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    red, blue = profile.index(b"rXYZ"), profile.index(b"bXYZ")
    profile[red : red + 4], profile[blue : blue + 4] = b"bXYZ", b"rXYZ"  # a space whose red is sRGB's blue
    swapped = save(tmp_path / "a.png", CLEAN[..., ::-1], icc_profile=bytes(profile))
    assert error(read(swapped).rgb) < 1
    assert error(read(save(tmp_path / "b.png", CLEAN, icc_profile=b"nonsense")).rgb) == 0


def test_transparent_pixels_are_outside_the_mask(tmp_path):
    assert (read(save(tmp_path / "a.png", np.dstack([CLEAN, MASK * np.uint8(255)]))).mask == MASK).all()
    with pytest.raises(NoEvidence):
        read(save(tmp_path / "b.png", np.dstack([CLEAN, np.zeros_like(MASK, np.uint8)])))


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("bytes.png", MASK * np.uint8(255)),
        ("ones.png", MASK.view(np.uint8)),
        ("bits.png", MASK),
        ("sixteen.png", MASK * np.uint16(65535)),
        ("red.bmp", MASK[..., None] * np.uint8([128, 0, 0])),
        ("noisy.jpg", MASK[..., None] * np.uint8([255, 255, 255])),
        ("layer.png", MASK[..., None] * np.uint8([0, 0, 0, 255])),
    ],
)
def test_masks_however_they_are_saved(name, pixels, tmp_path):
    assert (read(save(tmp_path / "a.png", CLEAN), save(tmp_path / name, pixels)).mask == MASK).all()


def test_a_wrong_or_empty_mask_is_named(tmp_path):
    photo = save(tmp_path / "a.png", CLEAN)
    with pytest.raises(UnreadablePhoto, match=r"small.png is 42x30 but the upright photo is 84x60"):
        read(photo, save(tmp_path / "small.png", MASK[::2, ::2]))
    with pytest.raises(NoEvidence):
        read(photo, save(tmp_path / "empty.jpg", MASK & False))


@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF", "BMP", "WEBP", "AVIF", "HEIF"])
def test_a_truncated_file_is_refused(form, tmp_path):
    Image.fromarray(texture("grain", 0)).save(whole := io.BytesIO(), form)
    for length in (0, 10, len(whole.getvalue()) * 2 // 3):
        (tmp_path / "a").write_bytes(whole.getvalue()[:length])
        with pytest.raises(UnreadablePhoto):
            read(tmp_path / "a")


@pytest.mark.parametrize("side", [17_000, 90_000])
def test_a_huge_image_is_refused_from_its_header(side, tmp_path):
    data = save(tmp_path / "a.png", CLEAN).read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    (tmp_path / "a.png").write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(UnreadablePhoto, match="256 megapixels"):
        read(tmp_path / "a.png")


def test_large_photos_are_reduced_and_panoramas_keep_their_detail(tmp_path):
    large = save(tmp_path / "a.jpg", cv2.resize(CLEAN, (84 * 40, 60 * 40), interpolation=cv2.INTER_NEAREST))
    assert error(read(large, size=84).rgb) < 2
    assert working_shape((3000, 4000), 512) == (384, 512)
    assert working_shape((1000, 16000), 512) == (91, 1448)
    assert working_shape((3, 2), 512) == (3, 2)


@pytest.mark.parametrize(
    "array",
    [CLEAN / 255, CLEAN.astype(np.float32), CLEAN * np.uint16(257), CLEAN.astype(int), np.dstack([CLEAN, MASK | 255])],
)
def test_arrays_of_every_type(array):
    assert error(ArrayPhoto(array).read(512).rgb) == 0


@pytest.mark.parametrize("array", [np.zeros((3, 9, 9)), np.zeros(5), np.full((9, 9), np.nan), np.full((9, 9), -1.0)])
def test_arrays_that_are_not_photos_are_refused(array):
    with pytest.raises(UnreadablePhoto):
        ArrayPhoto(array).read(512)


@pytest.mark.parametrize("name", [b"eXIf", b"iTXt"])
def test_a_pngs_orientation_may_follow_its_pixels(name, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    data = exif.tobytes()[6:] if name == b"eXIf" else b'XML:com.adobe.xmp\0\0\0\0\0tiff:Orientation="6"'
    chunk = struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
    path = save(tmp_path / "photo.png", Image.fromarray(CLEAN).transpose(STORED[6]))
    path.write_bytes(path.read_bytes()[:-12] + chunk + path.read_bytes()[-12:])
    assert (read(path).rgb == CLEAN).all()
