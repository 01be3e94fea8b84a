"""Photos to vectors, extraction and encoding fused. Training and prediction both come through here."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from matrec_dist.data.photos import Source
from matrec_dist.encoding.base import Encoder
from matrec_dist.errors import NoEvidence, UnreadablePhoto
from matrec_dist.features.image import Descriptors, Image
from matrec_dist.settings.recipe import Branch


class Output(NamedTuple):
    branch: Branch
    encode: Encoder


class Extracted(NamedTuple):
    vectors: list[np.ndarray]  #: one for each output
    found: int  #: descriptors, over all the features


def describe(branch: Branch, images: Sequence[Image]) -> list[Descriptors]:
    """Each image's descriptors, at all the branch's scales."""
    feature, by_scale = branch.extractor, []
    for scale in branch.scales:
        scaled = [image.scaled(scale) for image in images]
        if feature.batch > 1:
            by_scale.append(feature.extract(scaled, **branch.options))
        else:
            by_scale.append([feature.extract(image, **branch.options) for image in scaled])
    return [Descriptors.joined(parts) for parts in zip(*by_scale, strict=True)]


def extract(
    sources: Sequence[Source], outputs: Sequence[Output], seconds: np.ndarray | None = None
) -> Iterator[Extracted | UnreadablePhoto]:
    """Each photo's vectors, or why it has none. Outputs share the image and, where they can, descriptors.

    ``seconds`` gathers the time that each output would have taken alone.
    """
    shared = defaultdict(list)
    for place, output in enumerate(outputs):
        shared[output.branch.descriptor_key].append(place)
    sizes = {output.branch.size for output in outputs}
    step = max(output.branch.extractor.batch for output in outputs)
    for start in range(0, len(sources), step):
        batch = [_read(source, sizes) for source in sources[start : start + step]]
        opened = [item for item in batch if isinstance(item, dict)]
        vectors: list[dict[int, np.ndarray]] = [{} for _ in opened]
        counts = np.zeros(len(opened), np.int64)
        for places in shared.values() if opened else ():
            branch, began = outputs[places[0]].branch, time.thread_time()
            described = describe(branch, [images[branch.size] for images in opened])
            counts += [len(found) for found in described]
            describing = time.thread_time() - began
            for place in places:
                began = time.thread_time()
                for held, found in zip(vectors, described, strict=True):
                    held[place] = outputs[place].encode(found)
                if seconds is not None:
                    seconds[place] += describing + time.thread_time() - began
        done = (Extracted([v[p] for p in sorted(v)], int(n)) for v, n in zip(vectors, counts, strict=True))
        yield from (next(done) if isinstance(item, dict) else item for item in batch)


def _read(source: Source, sizes: set[int]) -> dict[int, Image] | UnreadablePhoto:
    try:
        return {size: source.read(size) for size in sizes}
    except UnreadablePhoto as error:
        return error.with_traceback(None)


def require_evidence(result: Extracted | UnreadablePhoto) -> Extracted | UnreadablePhoto:
    if isinstance(result, Extracted) and not result.found:
        return NoEvidence("no evidence: the model's features find nothing in it")
    return result
