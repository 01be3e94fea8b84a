import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw

from matrec_dist.data import duplicates, perceptual
from matrec_dist.data.photos import Photo
from matrec_dist.data.survey import survey


def scene(seed, shape=(120, 160)):
    """Noise with detail at every scale, as photos have."""
    rng = np.random.default_rng(seed)
    layers = [cv2.resize(rng.normal(size=(n, n)), shape[::-1], interpolation=cv2.INTER_CUBIC) for n in (4, 9, 20, 45)]
    return Image.fromarray((128 + 22 * sum(layers)).clip(0, 255).astype(np.uint8))


def micrograph(seed, bar):
    """A faint texture over a black bar with a caption and a scale."""
    grains = cv2.GaussianBlur(np.random.default_rng(seed).normal(140, 25, (192, 256)), (0, 0), 1.5)
    sheet = Image.new("L", (256, 192 + bar))
    sheet.paste(Image.fromarray(grains.astype(np.uint8)))
    pen, line = ImageDraw.Draw(sheet), sheet.height - 20
    pen.text((4, line), f"15.0kV  WD 9.{seed % 10}mm  x2000", fill=255)
    pen.rectangle((190, line + 5, 245, line + 8), fill=255)
    return sheet


def resaved(picture):
    picture.resize((picture.width * 3 // 4, picture.height * 3 // 4)).save(stream := io.BytesIO(), "JPEG", quality=85)
    return Image.open(stream)


def surveys(folder, pictures):
    records = []
    for number, picture in enumerate(pictures):
        picture.save(folder / f"{number}.png")
        records.append(survey(Photo(str(folder / f"{number}.png"), "")))
    return np.concatenate(records)


@pytest.mark.parametrize("turn", range(perceptual.TURNS))
def test_turning_a_hash_is_hashing_the_turned_picture(turn):
    grey = np.asarray(micrograph(0, 40), np.float32) / 255
    turned = grey[:: -1 if turn & 1 else 1, :: -1 if turn & 2 else 1]
    turned = np.ascontiguousarray(turned.T if turn & 4 else turned)
    hashed, sketched = perceptual.perceptual_hash(grey)[None], perceptual.sketch(grey)[None]
    assert sketched.any()
    assert (perceptual.turned_hashes(hashed, turn)[0] == perceptual.perceptual_hash(turned)).all()
    assert (perceptual.turned_sketches(sketched, turn)[0] == perceptual.sketch(turned)).all()


@pytest.mark.parametrize("original", [scene, lambda seed: micrograph(seed, 30)], ids=["photo", "micrograph"])
def test_mirrored_turned_and_resaved_copies_are_found_by_both_uses_of_the_rule(original, tmp_path):
    originals = [original(seed) for seed in range(12)]
    copies = [resaved(originals[7])] + [resaved(originals[turn].transpose(turn)) for turn in Image.Transpose]
    found = surveys(tmp_path, originals + copies)
    expected = [[turn, 13 + turn] for turn in range(7)] + [[7, 12]]
    assert duplicates.lookalike_pairs(found).tolist() == expected
    known = duplicates.fingerprints(found[:8])
    assert duplicates.seen(known, found).tolist() == [True] * 8 + [False] * 4 + [True] * 8
    assert duplicates.seen({"photos": known["photos"]}, found).tolist() == [True] * 8 + [False] * 12


@pytest.mark.parametrize("bar", [0, 26, 120])
def test_different_micrographs_under_one_bar_or_caption_are_not_copies(bar, tmp_path):
    found = surveys(tmp_path, [micrograph(seed, bar) for seed in range(20)])
    assert perceptual.hash_distances(found["look"][:-1], found["look"][1:]).min() <= duplicates.LOOKALIKE
    assert not len(duplicates.lookalike_pairs(found))


def test_the_search_finds_noisy_copies_among_many_hashes():
    rng = np.random.default_rng(0)
    bits = rng.random((3000, 256)) < 0.5
    noisy = bits[:200] ^ (rng.random((200, 256)) < 0.12)
    known, asked = (np.packbits(rows, axis=1).view("<u8") for rows in (bits, noisy))
    blank = np.zeros((3000, 2, 16), np.uint64)
    turned = duplicates.Looks(perceptual.turned_hashes(asked, 5), blank[:200])
    assert duplicates.matches(turned, duplicates.Looks(known, blank)).tolist() == [[n, n] for n in range(200)]
