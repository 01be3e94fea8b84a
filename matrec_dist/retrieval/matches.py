"""The photos that a search found, and their table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from matrec_dist.data.dates import day_text
from matrec_dist.report.photo_table import PLACE, Cell, carried_names
from matrec_dist.retrieval.catalogue import Catalogue

COLUMNS = ("path", "score", "date", "label", "area")  # with which the table begins


class Match(NamedTuple):
    """A photo that a search found."""

    photo: int  #: its row in the catalogue
    score: float
    material: int  #: the one asked for, or else the photo's main one


def table_rows(catalogue: Catalogue, matches: Sequence[Match]) -> list[dict[str, Cell]]:
    """A row for each match.

    After `COLUMNS` come each material's ``share_`` and ``p_``; ``page`` and ``time``, if the index holds a stack
    or a video; the place; and the columns of the list that was indexed.
    """
    arrays = catalogue.arrays
    photos = [match.photo for match in matches]
    areas = arrays["area"][photos].astype(float).round(3)
    columns: dict[str, Sequence[Cell]] = {
        "path": [catalogue.names[photo] for photo in photos],
        "score": [match.score for match in matches],
        "date": [day_text(seconds) for seconds in arrays["taken"][photos]],
        "label": [catalogue.label(photo) for photo in photos],
        "area": [float(area[match.material]) for area, match in zip(areas, matches, strict=True)],
    }
    for name, shares in zip(catalogue.labels, areas.T, strict=True):
        columns[f"share_{name}"] = shares.tolist()
    if "probabilities" in arrays:
        for name, probabilities in zip(catalogue.materials, arrays["probabilities"][photos].T, strict=True):
            columns[f"p_{name}"] = probabilities.tolist()
    are_frames = np.isfinite(arrays.get("times", np.full(len(catalogue), np.nan)))
    stack_pages = np.where(are_frames, 0, arrays.get("pages", 0))
    if stack_pages.any():
        columns["page"] = [int(stack_pages[photo]) or None for photo in photos]
    if are_frames.any():
        columns["time"] = [catalogue.time(photo) for photo in photos]
    places = arrays["place"][photos] if "place" in arrays else np.full((len(photos), 2), np.nan)
    for name, degrees in zip(PLACE, places.T, strict=True):
        columns[name] = [None if np.isnan(value) else float(value) for value in degrees]
    carried = carried_names(catalogue.attributes.get("input_columns", ()), columns)
    for number, name in enumerate(carried.values()):
        cells = catalogue.texts(f"input{number}")
        columns[name] = [cells[photo] for photo in photos]
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
