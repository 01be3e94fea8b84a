"""Synthetic photo sets that nothing was tuned to."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np


def photo(label: int, number: int, shape: tuple[int, int]) -> np.ndarray:
    """Noise at its class's own grain and tint, under light that varies; every one is distinct."""
    own, rng = np.random.default_rng(label), np.random.default_rng([label, number])
    coarse = [max(4, int(min(side, 600) / own.uniform(1.5, 8))) for side in shape]
    field = rng.normal(0, 30, coarse).astype(np.float32)
    field += cv2.resize(rng.normal(0, 25, (12, 12)).astype(np.float32), coarse[::-1], interpolation=cv2.INTER_CUBIC)
    pixels = (field[..., None] + own.uniform(90, 160, 3) + rng.normal(0, 12, 3)).clip(0, 255).astype(np.uint8)
    pixels = cv2.resize(pixels, shape[::-1], interpolation=cv2.INTER_CUBIC)
    if shape[0] > 1000:  # a sensor's noise, without which a large JPEG would decode unrealistically fast
        pixels = cv2.add(pixels, rng.integers(0, 12, pixels.shape, np.uint8))
    return pixels


def write(root: Path, counts: Sequence[int], shape: tuple[int, int]) -> Path:
    def one(item: tuple[int, int]) -> None:
        cv2.imwrite(str(root / f"class{item[0]}/{item[1]}.jpg"), photo(*item, shape), [cv2.IMWRITE_JPEG_QUALITY, 90])

    for label in range(len(counts)):
        (root / f"class{label}").mkdir(parents=True)
    with ThreadPoolExecutor() as pool:
        list(pool.map(one, ((label, number) for label, count in enumerate(counts) for number in range(count))))
    return root


def mosaics(root: Path, count: int, shape: tuple[int, int]) -> Path:
    """Pictures of three classes in patches, in ``images``, with each pixel's class in ``labels``."""
    for folder in ("images", "labels"):
        (root / folder).mkdir(parents=True)
    for number in range(count):
        fields = np.random.default_rng(number).integers(256, size=(5, 5, 3), dtype=np.uint8)
        labels = cv2.resize(fields, shape[::-1], interpolation=cv2.INTER_CUBIC).argmax(axis=2).astype(np.uint8)
        pixels = np.choose(labels[..., None], [photo(label, number, shape) for label in range(3)])
        cv2.imwrite(str(root / f"images/{number}.jpg"), pixels, [cv2.IMWRITE_JPEG_QUALITY, 90])
        cv2.imwrite(str(root / f"labels/{number}.png"), labels)
    return root


def crops(fmd: Path, root: Path, count: int, side: int = 64) -> Path:
    """``count`` small photos cut from FMD's at random places and scales, in a folder for each of its photos."""
    paths = sorted(fmd.glob("image/*/*.jpg"))
    for number, path in enumerate(paths):
        pixels, rng = cv2.imread(str(path)), np.random.default_rng(number)
        folder = root / path.parent.name / path.stem
        folder.mkdir(parents=True)
        for index in range(count // len(paths)):
            size = int(rng.integers(side, 3 * side))
            top, left = (int(rng.integers(length - size)) for length in pixels.shape[:2])
            crop = cv2.resize(pixels[top : top + size, left : left + size], (side, side), interpolation=cv2.INTER_AREA)
            cv2.imwrite(str(folder / f"{index}.jpg"), crop, [cv2.IMWRITE_JPEG_QUALITY, 90])
    return root
