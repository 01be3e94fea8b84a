"""A pretrained network as a feature: one vector pooled inside the mask, or its patch tokens."""

import os
import shutil
from itertools import groupby
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Interval

from matrec_dist.features.image import Descriptors, Image, resize, resize_mask
from matrec_dist.networks import weights as network_weights

IMAGE_TEXT, PATCHES = "google/siglip2-base-patch16-224", "facebook/dinov2-small"
Side = Annotated[int, Interval(ge=0, le=2048)]
Device = Literal["auto", "cpu", "cuda"]
Precision = Literal["auto", "float32", "bfloat16"]


def deep(
    images: list[Image],
    *,
    network: str = IMAGE_TEXT,
    weights: str = "",
    side: Side = 0,
    precision: Precision = "auto",
    device: Device = "auto",
) -> list[Descriptors]:
    """The mask's bounding box, squeezed to ``side`` pixels square (0: the network's own size), as a unit vector."""
    from matrec_dist.networks.towers import image_tower

    tower = image_tower(network, weights, device, precision)
    cells = max(1, (side or tower.side) // tower.patch)
    boxes = [tuple(slice(*np.flatnonzero(i.mask.any(axis=a))[[0, -1]] + (0, 1)) for a in (1, 0)) for i in images]
    pairs = list(zip(images, boxes, strict=True))
    pixels = np.stack([_squeezed(image.rgb[box], cells * tower.patch, cells * tower.patch) for image, box in pairs])
    inside = np.stack([resize_mask(image.mask[box], (cells, cells)).ravel() for image, box in pairs])
    return [image.summarise(vector) for image, vector in zip(images, tower.pooled(pixels, inside), strict=True)]


def deep_tokens(
    images: list[Image],
    *,
    network: str = PATCHES,
    weights: str = "",
    side: Side = 224,
    precision: Precision = "auto",
    device: Device = "auto",
) -> list[Descriptors]:
    """A descriptor for each patch inside the mask, the photo's longer side being resized to ``side`` pixels."""
    from matrec_dist.networks.towers import image_tower

    tower, found = image_tower(network, weights, device, precision), []

    def grid(image: Image) -> tuple[int, int]:
        scale = (side or tower.side) / tower.patch / max(image.shape)
        return max(1, round(image.shape[0] * scale)), max(1, round(image.shape[1] * scale))

    for (rows, columns), run in groupby(images, grid):
        alike = list(run)
        pixels = np.stack([_squeezed(image.rgb, rows * tower.patch, columns * tower.patch) for image in alike])
        for image, tokens in zip(alike, tower.tokens(pixels), strict=True):
            inside = resize_mask(image.mask, (rows, columns))
            points = (np.argwhere(inside) + 0.5) * np.divide(image.shape, (rows, columns)) - 0.5
            found.append(image.describe(tokens[inside.ravel()], points, image.shape[0] / rows))
    return found


def _squeezed(rgb: np.ndarray, height: int, width: int) -> np.ndarray:
    """One axis at a time, since one may shrink while the other grows."""
    return resize(resize(rgb, (height, rgb.shape[1])), (height, width))


def pin(options: dict[str, Any]) -> dict[str, Any]:
    """Find the weights now, and record exactly which they are."""
    name = options["network"]
    path = network_weights.verified(name, options["weights"])
    if options["device"] == "cuda":
        from matrec_dist.networks.towers import placement

        placement("cuda", options["precision"])
    local = os.path.isdir(os.path.expanduser(name))
    return options | {"network": str(path.absolute()) if local else name, "weights": network_weights.checksum(path)}


def memory(options: dict[str, Any]) -> int:
    return network_weights.memory(network_weights.folder(options["network"]))


def gpu_room(options: dict[str, Any]) -> int | None:
    if options["device"] == "cpu" or not shutil.which("nvidia-smi"):  # which spares most machines PyTorch's import
        return None
    from matrec_dist.networks.towers import free_gpu_bytes

    free = free_gpu_bytes()
    return None if free is None else max(1, free // memory(options))


HOOKS: dict[str, Any] = {"pin": pin, "memory": memory, "gpu_room": gpu_room}
