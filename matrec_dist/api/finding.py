"""`find`: rank an index's photos. A search by material imports nothing heavy."""

import os
from collections.abc import Sequence
from datetime import date

import numpy as np

from matrec_dist import files
from matrec_dist.aliases import Json, Setting
from matrec_dist.data import dates
from matrec_dist.data.tables import clean
from matrec_dist.errors import MatrecError, UnreadablePhoto, UsageError
from matrec_dist.progress import Progress
from matrec_dist.report.photo_table import Cell
from matrec_dist.retrieval.catalogue import Catalogue
from matrec_dist.retrieval.matches import Match, table_rows

USUAL_TOP = 20
UNCALIBRATED = "these scores come from text prompts alone, and are uncalibrated: they rank, but are not probabilities"


def find(
    index: files.Location,
    *,
    material: str | None = None,
    like: files.Location | np.ndarray | None = None,
    text: str | None = None,
    region: str | Sequence[float] | None = None,
    since: str | date | None = None,
    until: str | date | None = None,
    top: int | None = None,
    day_first: bool | None = None,
    gallery: bool = False,
    progress: Progress | None = None,
    **options: Setting,
) -> list[dict[str, Cell]] | bytes:
    """Find an index's photos by one of ``material``, ``like`` and ``text``; with none of them, list them all.

    Parameters
    ----------
    index
        The index's folder.
    material
        One of its materials, or ``unknown``.
    like, region
        An example photo, and the part of it to use: left, top, right and bottom, in fractions or pixels.
    text
        Any description, if an image-text network made the index.
    since, until
        The first and last days. With either, undated photos are left out.
    top
        How many photos; 0 is all. A search gives 20 by default.
    day_first
        How to read a date such as 03/04/2026.
    gallery
        Return an HTML page instead of rows.
    progress
        Hears the notes.
    **options
        As for `load`.

    Returns
    -------
    list of dict, or bytes
        The photos, best first, each with ``path``, ``score``, ``date``, ``label`` (its main material), ``area`` (the
        share of the material asked for, or else of the main one), every material's ``share_<name>`` and ``p_<name>``,
        ``latitude``, ``longitude``, and the columns of the list that was indexed.
    """
    queries = sum(query is not None for query in (material, like, text))
    if queries > 1:
        raise UsageError("give only one of --material, --like and --text")
    if top is None:
        top = USUAL_TOP if queries else 0
    if top < 0:
        raise UsageError("--top cannot be negative")
    if region is not None and like is None:
        raise UsageError("--region goes with --like")
    progress = progress or Progress()
    catalogue = Catalogue.open(index)
    photos = _within(catalogue, since, until, day_first, progress)
    shown = catalogue.arrays["label"]
    if material is not None:
        number = catalogue.number(clean(material))
        scores = catalogue.arrays["relevancy"][:, number]
        shown = np.full(len(catalogue), number)
    elif text is not None:
        scores = _cosines(catalogue, photos, _text(catalogue, text, options))
    elif like is None:
        scores = catalogue.arrays["relevancy"][np.arange(len(catalogue)), shown]
    else:  # alike in looks alone would find the same object in another material
        vector, relevancy = _like(catalogue, like, region, options)
        agreement = _roots(catalogue.arrays["relevancy"][:, :-1]) @ _roots(relevancy)
        scores = (_cosines(catalogue, photos, vector) + agreement) / 2
    if text is not None or (material and not catalogue.calibrated):
        progress.note(UNCALIBRATED)
    ranked = photos[np.argsort(-scores[photos], kind="stable")] if queries else photos
    matches = [Match(photo, float(scores[photo]), int(shown[photo])) for photo in ranked[: top or None].tolist()]
    if not gallery:
        return table_rows(catalogue, matches)
    from matrec_dist.retrieval.pages import gallery_page

    asked = material or text or "every photo"
    if like is not None:
        asked = f"like {like}" if isinstance(like, str | os.PathLike) else "like an example"
    return gallery_page(catalogue, asked, matches)


def _roots(relevancy: np.ndarray) -> np.ndarray:
    """Their dot product is 1 for the same sure materials, and 0 for others, or for something unknown."""
    return np.sqrt(relevancy / np.maximum(relevancy.sum(axis=-1, keepdims=True), 1))


def _cosines(catalogue: Catalogue, photos: np.ndarray, query: np.ndarray) -> np.ndarray:
    scores = np.zeros(len(catalogue), np.float32)
    for some, vectors in catalogue.vectors(photos):
        scores[some] = vectors @ query
    return scores


def _within(
    catalogue: Catalogue, since: str | date | None, until: str | date | None, day_first: bool | None, progress: Progress
) -> np.ndarray:
    """The photos of a period. Both days count, and undated photos are in no period."""
    taken = catalogue.arrays["taken"]
    if not (since or until):
        return np.arange(len(taken))
    first, last = dates.read_dates([("--since", str(since or "")), ("--until", str(until or ""))], day_first)
    if last and last < first:
        raise UsageError("--until lies before --since")
    inside = taken != 0
    if not inside.all():
        progress.note(f"{np.count_nonzero(~inside)} undated photos are left out")
    days = taken // dates.DAY
    inside &= days >= first // dates.DAY
    if last:
        inside &= days <= last // dates.DAY
    return np.flatnonzero(inside)


def _like(
    catalogue: Catalogue, like: files.Location | np.ndarray, region: str | Sequence[float] | None, options: Json
) -> tuple[np.ndarray, np.ndarray]:
    from matrec_dist.api.indexing import model_of
    from matrec_dist.api.inputs import sources
    from matrec_dist.retrieval.analysis import example, released_relevancy

    found, _ = sources(like)
    if len(found) != 1:
        raise UsageError("--like takes one photo")
    model = model_of(catalogue, options)
    try:
        analysis = example(model, found[0], region)
    except UnreadablePhoto as error:
        raise MatrecError(f"{found[0].name or 'the array'}: {error}") from None
    released = "probabilities" not in catalogue.arrays and model.description.task != "pixels"
    relevancy = released_relevancy(model, analysis) if released else analysis.relevancy[:-1]
    return analysis.vector.astype(np.float32), relevancy


def _text(catalogue: Catalogue, text: str, options: Json) -> np.ndarray:
    if not catalogue.attributes["text"]:
        raise UsageError("--text needs an index made with an image-text network: --materials, or a `deep` model")
    from matrec_dist.features.network import phrase_vectors

    return phrase_vectors(catalogue.attributes["text"] | {"device": "auto"} | options, [text])[0]
