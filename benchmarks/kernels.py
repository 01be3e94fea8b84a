"""The hot kernels beside their peers, on one core: python -m benchmarks.kernels DATA [PART...]"""

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from benchmarks.peers.common import faiss  # isort: skip

import numpy as np
from cyvlfeat.fisher import fisher
from cyvlfeat.sift import dsift
from PIL import Image as Pillow
from skimage.feature import fisher_vector
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.mixture import GaussianMixture

from benchmarks import measure
from benchmarks.measure import call, row
from matrec_dist.data.photos import Photo
from matrec_dist.data.survey import survey
from matrec_dist.encoding.base import Sample
from matrec_dist.encoding.fisher import Fisher, Mixture
from matrec_dist.encoding.nearest import NearestCentre
from matrec_dist.execution.kmeans import kmeans
from matrec_dist.execution.threads import one_thread
from matrec_dist.features.image import Image
from matrec_dist.features.sift import sift as our_sift
from matrec_dist.learners import lda
from matrec_dist.learners.base import proportions
from matrec_dist.model import extraction
from matrec_dist.settings.plan import make_plan


def versus(what: str, ours: float, peer: str, theirs: float, remark: str = "") -> None:
    row(what, 1000 * ours, peer, 1000 * theirs, theirs / ours, remark)


def descriptors(photos: list[Photo]) -> tuple[np.ndarray, np.ndarray]:
    """One photo's SIFTs, and a sample of others'."""
    first, *others = (our_sift(photo.read(512)).values for photo in photos[::25])
    return first, np.random.default_rng(0).permutation(np.concatenate(others))[:50_000]


def sift(photos: list[Photo]) -> None:
    rgb = photos[0].read(512).rgb
    grey = Image(rgb).grey
    theirs = call(lambda: dsift(grey, step=5, size=4, fast=True, float_descriptors=True))
    versus("dense SIFT, 512x384, step 5", call(lambda: our_sift(Image(rgb))), "VLFeat, fast", theirs)


def nearest(photos: list[Photo]) -> None:
    values, sample = descriptors(photos)
    centres = kmeans(sample, 256, seed=0)
    ours, index = NearestCentre(centres), faiss.IndexFlatL2(128)
    index.add(centres)
    agree = (ours(values) == index.search(values, 1)[1][:, 0]).mean()
    seconds = call(lambda: ours(values), 50), call(lambda: index.search(values, 1), 50)
    remark = f"{agree:.2%} agree"
    versus(f"nearest of 256 words, {len(values)} SIFTs", seconds[0], "faiss", seconds[1], remark)


def fisher_encoding(photos: list[Photo]) -> None:
    values, sample = descriptors(photos)
    fitted = Fisher().fit(
        Sample(sample, sample[:, :2], np.zeros(len(sample)), 0), lambda x, count: kmeans(x, count, seed=0)
    )
    points = (values - fitted["mean"]) @ fitted["axes"]
    weights, means, variances = (fitted[name].astype(np.float32) for name in ("weights", "means", "variances"))
    ours, mixture = Mixture(weights, means, variances), GaussianMixture(128, covariance_type="diag")
    mixture.weights_, mixture.means_, mixture.covariances_ = weights, means, variances
    mixture.precisions_cholesky_ = variances**-0.5
    peers = {
        "VLFeat": lambda: fisher(points, means, variances, weights, improved=True, fast=True),
        "scikit-image": lambda: fisher_vector(points, mixture, improved=True),
    }
    seconds = call(lambda: ours.fisher_vector(points))
    cosine = f"cosine {peers['VLFeat']() @ ours.fisher_vector(points):.4f} between the vectors"
    for name, function in peers.items():
        what = f"Fisher vector, {len(points)} x 64, 128 Gaussians"
        versus(what, seconds, name, call(function), cosine * (name == "VLFeat"))


def reading(photos: list[Photo]) -> None:
    """What care over orientation, profiles, depths and masks costs, and the scan for bad files and lookalikes."""
    some = [replace(photo, mask=photo.url.replace("/image/", "/mask/")) for photo in photos[::10]]

    def plain(photo: Photo) -> None:
        np.asarray(Pillow.open(photo.url).convert("RGB")), np.asarray(Pillow.open(photo.mask).convert("L")) > 127

    theirs = call(lambda: list(map(plain, some)), 5) / len(some)
    versus(
        "reading a photo and its mask",
        call(lambda: [p.read(512) and None for p in some], 5) / len(some),
        "bare Pillow",
        theirs,
    )
    row("scanning them", 1000 * call(lambda: list(map(survey, some)), 5) / len(some), *[""] * 4)


def documents(photos: list[Photo]) -> np.ndarray:
    """The eight features' words, each feature's scaled to 500 and rounded at random."""
    branches, rng = make_plan("search", None, None, {}).branches, np.random.default_rng(0)
    raw = [extraction.Output(branch, lambda found: found.values[::5]) for branch in branches]
    samples = zip(*(result.vectors for result in extraction.extract(photos[::20], raw)), strict=True)
    outputs = [
        extraction.Output(b, b.coder.encoder({"centres": kmeans(rng.permutation(np.vstack(s)), b.coder.words, seed=0)}))
        for b, s in zip(branches, samples, strict=True)
    ]
    counts = zip(*(result.vectors for result in extraction.extract(photos, outputs)), strict=True)
    scaled = np.hstack([500 * proportions(np.stack(part)) for part in counts])
    return np.floor(scaled + rng.random(scaled.shape)).astype(np.float32)


def topics(photos: list[Photo]) -> None:
    """One judge for all: infer each held-out document from half its words, and predict the other half."""
    import tomotopy

    counts, rng = documents(photos), np.random.default_rng(0)
    train, held = counts[::2], counts[1::2]
    shown = rng.binomial(held.astype(np.int64), 0.5).astype(np.float32)

    def perplexity(weights: np.ndarray) -> float:
        beta, theta = proportions(weights + 1e-6), np.full((len(held), 100), 0.01)
        for _ in range(100):
            theta = proportions(0.1 + theta * ((shown / (theta @ beta)) @ beta.T))
        return float(np.exp(-((held - shown) * np.log(theta @ beta)).sum() / (held - shown).sum()))

    def ours(passes: int) -> np.ndarray:
        steps = lda.improve(train, np.zeros(len(train), int), 100, eta=0.1, alpha=1.0, seed=0)
        return next(islice(steps, passes - 1, None)).topics

    def scikit_learn() -> np.ndarray:
        return LatentDirichletAllocation(100, max_iter=30, random_state=0).fit(train).components_

    gibbs = tomotopy.LDAModel(k=100, eta=0.1, seed=0)
    for document in train.astype(int):
        gibbs.add_doc(np.repeat(np.arange(len(document)), document).astype(str).tolist())

    def sampled() -> np.ndarray:
        gibbs.train(100, workers=1)
        weights = np.zeros((100, train.shape[1]))
        weights[:, np.array(gibbs.used_vocabs, int)] = [gibbs.get_topic_word_dist(k) for k in range(100)]
        return weights

    peers: dict[str, tuple[Callable[[], Any], float]] = {
        "scikit-learn, 30 passes": (scikit_learn, 1.02),
        "tomotopy, 100 sweeps": (sampled, 1.0),
    }
    for name, (fit, allowance) in peers.items():
        began, weights = time.perf_counter(), fit()
        theirs, goal = time.perf_counter() - began, perplexity(weights)
        for passes in (20, 30, 45, 70, 100, 150, 250, 400):
            if (reached := perplexity(ours(passes))) <= goal * allowance:
                break
        remark = f"perplexity {reached:.0f} after {passes} passes; the peer's {goal:.0f}"
        versus("LDA, 500 documents, 100 topics", call(lambda: ours(passes), 3), name, theirs, remark)  # noqa: B023


if __name__ == "__main__":
    fmd = [Photo(str(path), path.name) for path in sorted(Path(sys.argv[1]).glob("fmd/image/*/*.jpg"))]
    measure.header("kernel", "matrec (ms)", "peer", "peer (ms)", "ratio", "")
    with one_thread():
        for part in measure.chosen([sift, nearest, fisher_encoding, reading, topics], sys.argv[2:]):
            part(fmd)
