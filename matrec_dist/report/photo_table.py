"""The table with a row for each photo that `predict` and `find` write, as CSV, GeoJSON or Parquet."""

import json
import re
from collections import UserString
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import islice, starmap
from typing import IO

from matrec_dist.data.tables import column_key, csv_line

Cell = str | int | float | None
Row = Mapping[str, Cell]

PLACE = ("latitude", "longitude")
ROW_GROUP_CELLS = 2**20
_NEGATIVE_NUMBER = re.compile(r"-\d+([.,]\d+)?")


def carried_names(listed: Iterable[str], own: Iterable[str]) -> dict[str, str]:
    """Name an input list's columns so that they can follow the table's own.

    Parameters
    ----------
    listed
        The list's columns.
    own
        The table's.

    Returns
    -------
    dict
        For each of the list's columns its name in the table, with ``input_`` before one that is taken. Letter case
        does not tell two names apart, since it does not when the table is read again.
    """
    listed = list(listed)
    own_keys = set(map(column_key, own))
    taken = own_keys | set(map(column_key, listed))
    names = {}
    for column in listed:
        name = column
        if column_key(name) in own_keys:
            while column_key(name) in taken:
                name = f"input_{name}"
            taken.add(column_key(name))
        names[column] = name
    return names


def line_of(form: str, row: Row) -> str:
    """A row as the text that `write_lines` takes. This is most of the work of writing, and can be done anywhere."""
    if form == "csv":
        return csv_line(starmap(_csv_cell, row.items())).decode()
    if form == "parquet":
        return json.dumps([_parquet_cell(value) for value in row.values()])
    return json.dumps({"type": "Feature", "geometry": _point(row), "properties": row})


def write_lines(stream: IO[bytes], form: str, columns: Mapping[str, type], lines: Iterable[str]) -> int:
    """Stream a table.

    Parameters
    ----------
    stream
        Where it goes.
    form
        ``csv``, ``geojson`` or ``parquet``.
    columns
        The rows' names, in order. Parquet also needs each one's type: ``str``, ``int`` or ``float``.
    lines
        Each row's, from `line_of`.

    Returns
    -------
    int
        How many rows of a GeoJSON file have no geometry.
    """
    if form == "geojson":
        return _write_geojson(stream, lines)
    if form == "parquet":
        _write_parquet(stream, columns, lines)
    else:
        stream.write(csv_line(columns))
        stream.writelines(line.encode() for line in lines)
    return 0


def _csv_cell(column: str, value: Cell) -> object:
    """A `UserString` is written as it is: a place keeps its digits, and a list's negative number stays a number."""
    if column in PLACE and isinstance(value, float):
        return UserString(f"{value:.7f}")
    if isinstance(value, str) and _NEGATIVE_NUMBER.fullmatch(value):
        return UserString(value)
    return value


def _write_parquet(stream: IO[bytes], columns: Mapping[str, type], lines: Iterable[str]) -> None:
    import pyarrow
    import pyarrow.parquet

    types = {str: pyarrow.string(), int: pyarrow.int64(), float: pyarrow.float64()}
    schema = pyarrow.schema([(name, types[kind]) for name, kind in columns.items()], {"written_by": "matrec"})
    remaining = iter(lines)
    with pyarrow.parquet.ParquetWriter(stream, schema) as writer:
        while group := list(islice(remaining, 1 + ROW_GROUP_CELLS // len(columns))):
            rows = json.loads(f"[{','.join(group)}]")
            values = list(zip(*rows, strict=True))
            writer.write_table(pyarrow.table(values, schema=schema))


def _parquet_cell(value: Cell) -> Cell:
    """Parquet's text is UTF-8, which a file's name need not be."""
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    return value


def _write_geojson(stream: IO[bytes], lines: Iterable[str]) -> int:
    """A point for each row, with the row as its properties.

    References
    ----------
    Butler et al., "The GeoJSON Format", RFC 7946, 2016.
    """
    stream.write(b'{"type": "FeatureCollection", "generator": "matrec", "features": [')
    separator = b"\n"
    unplaced = 0
    for line in lines:
        unplaced += line.startswith('{"type": "Feature", "geometry": null')
        stream.write(separator + line.encode())
        separator = b",\n"
    stream.write(b"\n]}\n")
    return unplaced


def _point(row: Row) -> dict[str, object] | None:
    """A photo with no place of its own gets the one that the input list gave it, or else no geometry."""
    cells = {column_key(name): str(value).replace(",", ".") for name, value in row.items()}
    for names in (PLACE, ("input_latitude", "input_longitude"), ("lat", "lon")):
        with suppress(KeyError, ValueError):
            latitude, longitude = (float(cells[name]) for name in names)
            if abs(latitude) <= 90 and abs(longitude) <= 180:
                return {"type": "Point", "coordinates": [longitude, latitude]}
    return None
