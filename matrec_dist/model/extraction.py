"""Photos to vectors, with extraction and encoding fused. Training and prediction both come through here."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from matrec_dist.data.sources import Source
from matrec_dist.encoding.base import Encoder
from matrec_dist.errors import UnreadablePhoto
from matrec_dist.features.image import Descriptors, Image
from matrec_dist.learners.base import Block
from matrec_dist.settings.recipe import Branch

PIXELS_TOGETHER = 50_000  # small photos go through each step together, while its code and centres are in cache


class Output(NamedTuple):
    """A branch, and the function from its descriptors to a vector."""

    branch: Branch
    encode: Encoder


class Extracted(NamedTuple):
    """What the outputs make of one photo."""

    vectors: list[np.ndarray]  #: one for each output
    descriptor_count: int  #: over all the features


def describe(branch: Branch, images: Sequence[Image]) -> list[Descriptors]:
    """Each image's descriptors, at all the branch's scales."""
    feature = branch.extractor
    by_scale = []
    for scale in branch.scales:
        scaled = [image.scaled(scale) for image in images]
        if feature.batch > 1:
            by_scale.append(feature.extract(scaled, **branch.options))
        else:
            by_scale.append([feature.extract(image, **branch.options) for image in scaled])
    return [Descriptors.joined(parts) for parts in zip(*by_scale, strict=True)]


def encode_images(
    images: Sequence[dict[int, Image]], outputs: Sequence[Output], seconds: np.ndarray | None = None
) -> list[Extracted]:
    """Each photo's vectors. Outputs share their descriptors where they can.

    Parameters
    ----------
    images
        Each photo, at every working size that the outputs use.
    outputs
        What to compute.
    seconds
        If given, gathers the processor time that each output would have taken alone.
    """
    sharing = defaultdict(list)
    for number, output in enumerate(outputs):
        sharing[output.branch.descriptor_key].append(number)

    columns: dict[int, list[np.ndarray]] = {}
    counts = np.zeros(len(images), np.int64)
    for numbers in sharing.values():
        branch = outputs[numbers[0]].branch
        began = time.thread_time()
        described = describe(branch, [sizes[branch.size] for sizes in images])
        describing = time.thread_time() - began
        counts += [len(descriptors) for descriptors in described]
        for number in numbers:
            began = time.thread_time()
            columns[number] = [outputs[number].encode(descriptors) for descriptors in described]
            if seconds is not None:
                seconds[number] += describing + time.thread_time() - began

    rows = zip(*(columns[number] for number in range(len(outputs))), strict=True)
    return [Extracted(list(vectors), int(count)) for vectors, count in zip(rows, counts, strict=True)]


def extract(
    sources: Sequence[Source], outputs: Sequence[Output], seconds: np.ndarray | None = None
) -> Iterator[Extracted | UnreadablePhoto]:
    """Read each source and give it to `encode_images`. One that does not open yields the reason."""
    sizes = {output.branch.size for output in outputs}
    most = max(output.branch.extractor.batch for output in outputs)
    for batch in _batches(sources, sizes, most):
        opened = [item for item in batch if isinstance(item, dict)]
        encoded = iter(encode_images(opened, outputs, seconds) if opened else ())
        for item in batch:
            yield next(encoded) if isinstance(item, dict) else item


def _batches(
    sources: Sequence[Source], sizes: set[int], most: int
) -> Iterator[list[dict[int, Image] | UnreadablePhoto]]:
    """The photos, as many at a time as a feature takes; or, where each takes one, `PIXELS_TOGETHER` at a time."""
    batch, pixels = [], 0
    for source in sources:
        item = _read(source, sizes)
        batch.append(item)
        if isinstance(item, dict):
            pixels += item[max(sizes)].mask.size
        is_full = len(batch) == most if most > 1 else pixels >= PIXELS_TOGETHER
        if is_full:
            yield batch
            batch, pixels = [], 0
    if batch:
        yield batch


def _read(source: Source, sizes: set[int]) -> dict[int, Image] | UnreadablePhoto:
    try:
        return {size: source.read(size) for size in sizes}
    except UnreadablePhoto as error:
        return error.with_traceback(None)


def blocks_of(branches: Sequence[Branch], shapes: Sequence[Sequence[int]]) -> list[Block]:
    """The runs of columns that the branches take in a design matrix, given the shapes of their vectors."""
    return [
        Block(prod(shape), branch.coder.kind, branch.weight, shape[-1])
        for branch, shape in zip(branches, shapes, strict=True)
    ]
