"""`find`: rank an index's photos. A search by material imports nothing heavy."""

from datetime import date
from typing import Any

import numpy as np

from matrec_dist import files
from matrec_dist.data import dates
from matrec_dist.data.tables import clean
from matrec_dist.errors import MatrecError, UnreadablePhoto, UsageError
from matrec_dist.progress import Progress
from matrec_dist.retrieval.catalogue import Catalogue

COLUMNS = ("path", "score", "date", "label", "area")
UNCALIBRATED = "these scores come from text prompts alone, and are uncalibrated: they rank, but are not probabilities"


def find(
    index: files.Location,
    *,
    material: str | None = None,
    like: Any = None,
    text: str | None = None,
    region: Any = None,
    since: str | date | None = None,
    until: str | date | None = None,
    top: int = 20,
    day_first: bool | None = None,
    gallery: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Any:
    """The ``top`` photos (0: all), best first, each a dict of `COLUMNS`; with ``gallery``, an HTML page's bytes.

    ``label`` is the photo's main material, and ``area`` the share of the material asked for, or else of that.
    """
    if [material, text].count(None) + (like is None) != 2:
        raise UsageError("give one of --material, --like and --text")
    if top < 0 or (region is not None and like is None):
        raise UsageError("--top cannot be negative" if top < 0 else "--region goes with --like")
    catalogue, note = Catalogue.open(index), (progress or Progress()).note
    photos, number = _within(catalogue, since, until, day_first, note), None
    if material is not None:
        number = catalogue.number(clean(material))
        scores = catalogue.arrays["relevancy"][:, number]
    elif text is not None:
        scores = _cosines(catalogue, photos, _text(catalogue, text, options))
    else:  # alike in looks alone would find the same object in another material
        vector, relevancy = _like(catalogue, like, region, options)
        agreement = _roots(catalogue.arrays["relevancy"][:, :-1]) @ _roots(relevancy)
        scores = (_cosines(catalogue, photos, vector) + agreement) / 2
    if text is not None or (material and not catalogue.attributes.get("calibrated", catalogue.attributes["model"])):
        note(UNCALIBRATED)
    best = photos[np.argsort(-scores[photos], kind="stable")[: top or None]].tolist()
    shown = [catalogue.arrays["label"][photo] if number is None else number for photo in best]
    rows = [
        {
            "path": catalogue.names[photo],
            "score": float(scores[photo]),
            "date": dates.day_text(catalogue.arrays["taken"][photo]),
            "label": catalogue.label(photo),
            "area": round(float(catalogue.arrays["area"][photo, column]), 3),
        }
        for photo, column in zip(best, shown, strict=True)
    ]
    if not gallery:
        return rows
    from matrec_dist.retrieval.pages import gallery_page

    asked = material or text or f"like {like if not isinstance(like, np.ndarray) else 'an array'}"
    return gallery_page(catalogue, asked, rows, best, shown)


def _roots(relevancy: np.ndarray) -> np.ndarray:
    """Their dot product is 1 for the same sure materials, and 0 for others, or for something unknown."""
    return np.sqrt(relevancy / np.maximum(relevancy.sum(axis=-1, keepdims=True), 1))


def _cosines(catalogue: Catalogue, photos: np.ndarray, query: np.ndarray) -> np.ndarray:
    scores = np.zeros(len(catalogue), np.float32)
    for some, vectors in catalogue.vectors(photos):
        scores[some] = vectors @ query
    return scores


def _within(catalogue: Catalogue, since: Any, until: Any, day_first: bool | None, note: Any) -> np.ndarray:
    """Both days count. Undated photos are in no period."""
    taken = catalogue.arrays["taken"]
    if not (since or until):
        return np.arange(len(taken))
    first, last = dates.read_dates([("--since", str(since or "")), ("--until", str(until or ""))], day_first)
    if last and last < first:
        raise UsageError("--until lies before --since")
    if undated := int((taken == 0).sum()):
        note(f"{undated} undated photos are left out")
    days = taken // dates.DAY
    return np.flatnonzero((taken != 0) & (days >= first // dates.DAY) & (days <= (last // dates.DAY or np.inf)))


def _network(catalogue: Catalogue, options: dict[str, Any]) -> dict[str, Any]:
    return (catalogue.attributes["text"] or {}) | {"device": "auto"} | options


def _like(catalogue: Catalogue, like: Any, region: Any, options: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    from matrec_dist.api.indexing import model_of
    from matrec_dist.api.inputs import sources
    from matrec_dist.retrieval.analysis import example

    found, _ = sources(like)
    if len(found) != 1:
        raise UsageError("--like takes one photo")
    try:
        analysis = example(model_of(catalogue, options), found[0], region)
        return analysis.vector.astype(np.float32), analysis.relevancy[:-1]
    except UnreadablePhoto as error:
        raise MatrecError(f"{found[0].name or 'the array'}: {error}") from None


def _text(catalogue: Catalogue, text: str, options: dict[str, Any]) -> np.ndarray:
    if not catalogue.attributes["text"]:
        raise UsageError("--text needs an index made with an image-text network: --materials, or a `deep` model")
    from matrec_dist.features.network import phrase_vectors

    return phrase_vectors(_network(catalogue, options), [text])[0]
