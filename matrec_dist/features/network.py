"""A pretrained network as a feature: one vector pooled inside the mask, or its patch tokens."""

import os
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Interval

from matrec_dist.errors import UsageError
from matrec_dist.features.image import Descriptors, Image, resize, resize_mask
from matrec_dist.networks import runtime, text
from matrec_dist.networks.architecture import image_architecture
from matrec_dist.networks.images import image_tower
from matrec_dist.networks.weights import find

IMAGE_TEXT, PATCHES = "google/siglip2-base-patch16-224", "facebook/dinov2-small"
Side = Annotated[int, Interval(ge=0, le=2048)]
Device = Literal["auto", "cpu", "cuda"]
Precision = Literal["auto", "int8", "float32", "bfloat16"]
#: A branch's settings: the keyword parameters of `deep` or `deep_tokens`.
Options = Mapping[str, Any]


def deep(
    images: list[Image],
    *,
    network: str = IMAGE_TEXT,
    weights: str = "",
    side: Side = 0,
    texture: bool = False,
    precision: Precision = "auto",
    device: Device = "auto",
) -> list[Descriptors]:
    """One vector for each image, from the mask's bounding box, squeezed to a square.

    Parameters
    ----------
    network
        A SigLIP, DINOv2 or ViT network, by hub name or folder.
    weights
        The network's checksum, which matrec fills in.
    side
        The square's side in pixels; 0 is the network's own.
    texture
        Whether the network's own pooled unit vector is followed by each channel's mean and standard deviation over the
        mask, averaged over its middle blocks (6 to 11 of 12).
    precision
        ``auto`` is int8 on a processor and float32 on a GPU. ``bfloat16`` is computed in float32.
    device
        Where the network runs.
    """
    tower = image_tower(network, weights, device, exact_precision(precision, weights, device))
    cells = tower.architecture.cells(side)
    found = []
    for image in images:
        box = _bounding_box(image.mask)
        pixels = squeeze(image.rgb[box], cells * tower.patch, cells * tower.patch)
        inside = resize_mask(image.mask[box], (cells, cells))
        found.append(image.summarise(tower.pooled(pixels, inside, texture)))
    return found


def deep_tokens(
    images: list[Image],
    *,
    network: str = PATCHES,
    weights: str = "",
    side: Side = 224,
    precision: Precision = "auto",
    device: Device = "auto",
) -> list[Descriptors]:
    """A descriptor for each patch inside the mask.

    Parameters
    ----------
    side
        The photo's longer side is resized to this many pixels. Doubling it halves the tokens' spacing.
    network, weights, precision, device
        As for `deep`.
    """
    tower = image_tower(network, weights, device, exact_precision(precision, weights, device))
    found = []
    for image in images:
        scale = (side or tower.side) / tower.patch / max(image.shape)
        rows, columns = (max(1, round(length * scale)) for length in image.shape)
        tokens = tower.tokens(squeeze(image.rgb, rows * tower.patch, columns * tower.patch))
        inside = resize_mask(image.mask, (rows, columns))
        centres = (np.argwhere(inside) + 0.5) * np.divide(image.shape, (rows, columns)) - 0.5
        found.append(image.describe(tokens[inside], centres, image.shape[0] / rows))
    return found


def squeeze(rgb: np.ndarray, height: int, width: int) -> np.ndarray:
    """Resize one axis at a time, since one may shrink while the other grows."""
    return resize(resize(rgb, (height, rgb.shape[1])), (height, width))


def _bounding_box(mask: np.ndarray) -> tuple[slice, slice]:
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def reads_text(options: Options) -> bool:
    """Whether the network of these settings has a text side."""
    return find(options["network"], options["weights"]).reads_text


def phrase_vectors(options: Options, phrases: Sequence[str]) -> np.ndarray:
    """``(phrases, dims)`` unit vectors, whose dot products with `text_comparable` vectors say how well each fits."""
    precision = exact_precision(options["precision"], options["weights"], "cpu")
    return text.embed_phrases(phrases, options["network"], options["weights"], precision)


def text_comparable(options: Options, vectors: np.ndarray) -> np.ndarray:
    """Of vectors that `deep` gave with these settings, the network's own pooled unit vectors."""
    return vectors[..., : image_architecture(find(options["network"], options["weights"])).width]


def exact_precision(precision: str, weights: str, device: str) -> str:
    """``int8`` or ``float32``, which is what a model and its store keys record.

    ``auto`` is int8 on a processor and float32 on a GPU. Settings that name their ``weights`` and still say ``auto``
    are an earlier release's, which computed in floating point. ``bfloat16`` is computed in float32.
    """
    if precision == "auto" and not weights and not runtime.uses_gpu(device):
        return "int8"
    return "int8" if precision == "int8" else "float32"


def pin(options: dict[str, Any]) -> dict[str, Any]:
    """Find the weights now, and record exactly which they are and in what precision they run."""
    name, device = options["network"], options["device"]
    precision = exact_precision(options["precision"], options["weights"], device)
    if device == "cuda" and runtime.uses_gpu(device) and precision == "int8":
        raise UsageError("int8 runs on processors only; leave out --device cuda, or train with --set precision=float32")
    network = find(name, options["weights"])
    if os.path.isdir(os.path.expanduser(name)):
        name = str(network.folder.absolute())
    return options | {"network": name, "weights": network.checksum, "precision": precision}


def memory(options: Options) -> int:
    """A worker's bytes: what any worker needs, and the image tower's weights."""
    tower = image_architecture(find(options["network"], options["weights"]))
    parameters = 12 * tower.width**2 * tower.depth
    spare = 2**29  # of the usual 1 GB, which smaller networks fit into
    return 2**30 + max(0, parameters * np.dtype(options["precision"]).itemsize - spare)


def gpu_room(options: Options) -> int | None:
    """How many workers the GPU has memory for, if these settings run on it."""
    if options["precision"] == "int8" or not runtime.uses_gpu(options["device"]):
        return None
    free = runtime.free_gpu_bytes()
    return None if free is None else max(1, free // (2 * memory(options)))  # CUDA's context and arena take as much


HOOKS: dict[str, Any] = {"pin": pin, "memory": memory, "gpu_room": gpu_room}
