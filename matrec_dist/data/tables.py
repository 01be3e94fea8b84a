"""CSV and TOML, read as people save them and written so that spreadsheets run nothing."""

import csv
import io
import re
import tomllib
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from types import SimpleNamespace
from typing import Any, cast

from matrec_dist import files
from matrec_dist.errors import UsageError

# A cell that a spreadsheet would run gets an apostrophe; so does one that already looks guarded.
_RISKY = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")
_FLOAT = "%.6g"
HEADER_WITHIN = 20  # rows
PATH_ALIASES = {
    **dict.fromkeys(("file", "filename", "image", "file_name", "filepath", "file_path", "image_path"), "path"),
    **dict.fromkeys(("class", "labels"), "label"),
}


def read_text(url: str) -> str:
    """A UTF-8 file's text, without its byte-order mark."""
    try:
        return files.read(url).decode("utf-8-sig")
    except FileNotFoundError:
        raise UsageError(f"{url} does not exist") from None
    except UnicodeDecodeError:
        raise UsageError(f"{url} is not UTF-8 text; save it again as UTF-8") from None


def read_toml(url: str) -> dict[str, Any]:
    """A TOML file's tables."""
    try:
        return tomllib.loads(read_text(url))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{url} is not valid TOML: {error}") from None


def clean(text: str) -> str:
    """One spelling for a name, whichever Unicode form and padding it came in."""
    return unicodedata.normalize("NFC", text.replace("\0", "").replace("\N{NO-BREAK SPACE}", " ").strip())


def column_key(name: str) -> str:
    """A column's name in lower case, with underscores between its words."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


@dataclass(frozen=True)
class Table:
    """The rows under a header, without title rows and blank ones."""

    header: list[str]  #: the columns' names, as typed
    keys: list[str]  #: each column's `column_key`, or the name that it is an alias of
    rows: list[tuple[int, list[str]]]  #: each row's number, and a cell for each column

    def records(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Each row's number, and its cells by key."""
        for number, cells in self.rows:
            yield number, dict(zip(self.keys, cells, strict=True))

    def column(self, place: int) -> list[str]:
        """The cells of one column."""
        return [cells[place] for _, cells in self.rows]


def read_table(url: str, required: Sequence[str], aliases: Mapping[str, str] = PATH_ALIASES) -> Table | None:
    """Read a CSV file with commas, semicolons, tabs or bars.

    Parameters
    ----------
    url : str
        The file.
    required : sequence of str
        The keys by which its header is known.
    aliases : mapping
        The key that each other name stands for. The first of them that the header has is taken.

    Returns
    -------
    Table or None
        None if no row near the top names the ``required`` columns.
    """
    text = read_text(url)
    for delimiter in ",;\t|":
        lines = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            if table := _table(url, lines, required, aliases):
                return table
        except csv.Error as error:
            raise UsageError(f"{url}, line {lines.line_num}: {error}") from None
    return None


def read_csv(
    url: str, required: Sequence[str], aliases: Mapping[str, str] = PATH_ALIASES
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's number and cells, under the first row that names the ``required`` columns."""
    table = read_table(url, required, aliases)
    if table is None:
        raise UsageError(f"{url} needs a header row with the columns {', '.join(required)}")
    return table.records()


def under_header(
    url: str, lines: Iterable[Sequence[str]], required: Sequence[str], aliases: Mapping[str, str]
) -> Iterator[tuple[int, dict[str, str]]] | None:
    """`read_csv` for lines that are already cut into cells; None if there is no header."""
    table = _table(url, lines, required, aliases)
    return table.records() if table else None


def _table(
    url: str, lines: Iterable[Sequence[str]], required: Sequence[str], aliases: Mapping[str, str]
) -> Table | None:
    numbered = enumerate(lines, 1)
    for _, heading in islice(numbered, HEADER_WITHIN):
        keys = _keys(heading, aliases)
        if set(required) <= set(keys):
            break
    else:
        return None
    for key in required:
        if keys.count(key) > 1:
            raise UsageError(f"{url} has two columns called {key}")
    rows = []
    for number, cells in numbered:
        if any(cell.strip() for cell in cells[len(keys) :]):
            raise UsageError(f"{url}, row {number}: more cells than columns; quote cells with separators")
        if any(cell.strip() for cell in cells) and cells != heading:
            values = [_unguard(cell).strip() for cell in cells[: len(keys)]]
            rows.append((number, values + [""] * (len(keys) - len(values))))
    return Table([_unguard(name).strip() for name in heading], keys, rows)


def _keys(heading: Sequence[str], aliases: Mapping[str, str]) -> list[str]:
    keys = [column_key(name) for name in heading]
    for alias, key in aliases.items():
        if key not in keys:
            keys = [key if name == alias else name for name in keys]
    return keys


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _RISKY.match(cell) else cell


def _cell(value: object) -> object:
    if isinstance(value, float):
        return _FLOAT % value
    return f"'{value}" if isinstance(value, str) and _RISKY.match(value) else value


def _csv_lines(rows: Iterable[Iterable[object]]) -> Iterator[bytes]:
    """Each row's line. The writer keeps its usual line ending, for which it quotes both of that ending's characters."""
    written: list[str] = []
    writer = csv.writer(SimpleNamespace(write=written.append))
    for row in rows:
        writer.writerow(map(_cell, row))
        yield (written.pop()[:-2] + "\n").encode(errors="backslashreplace")


def csv_line(row: Iterable[object]) -> bytes:
    """One row, in which a spreadsheet runs nothing."""
    return next(_csv_lines([row]))


def csv_bytes(header: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    """A whole CSV file."""
    return csv_line(header) + b"".join(_csv_lines(rows))


def csv_lines_by_column(columns: Sequence[Sequence[object]]) -> bytes:
    """Each row's `csv_line`, several times sooner, given two or more columns of equal length."""
    lines = [*map(",".join, zip(*map(_spelled, columns), strict=True)), ""]
    return "\n".join(lines).encode(errors="backslashreplace")


def _spelled(column: Sequence[object]) -> Iterable[str]:
    kinds = set(map(type, column))
    if kinds == {float}:
        return map(_FLOAT.__mod__, column)
    if kinds == {int}:
        return map(str, column)
    if kinds == {str} and _are_plain(texts := cast("Sequence[str]", column)):
        return texts
    return [csv_line([cell, ""]).decode().removesuffix(",\n") for cell in column]


def _are_plain(texts: Sequence[str]) -> bool:
    """Whether none of them needs quotes or a guard."""
    joined = "".join(texts)
    initials = {text[:1] for text in texts}
    if any(initial.isspace() or initial == "'" or _RISKY.match(initial) for initial in initials):
        return False
    return not any(character in joined for character in ',"\r\n\0')
