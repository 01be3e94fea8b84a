"""CSV and TOML, read as people save them and written so that spreadsheets run nothing."""

import csv
import io
import re
import tomllib
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

from matrec_dist import files
from matrec_dist.errors import UsageError

# A cell that a spreadsheet would run gets an apostrophe; so does one that already looks guarded.
_RISKY = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")
HEADER_WITHIN = 20  # rows
PATH_ALIASES = {"file": "path", "filename": "path", "image": "path", "class": "label"}


def read_text(url: str) -> str:
    try:
        return files.read(url).decode("utf-8-sig")
    except FileNotFoundError:
        raise UsageError(f"{url} does not exist") from None
    except UnicodeDecodeError:
        raise UsageError(f"{url} is not UTF-8 text; save it again as UTF-8") from None


def read_toml(url: str) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(url))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{url} is not valid TOML: {error}") from None


def clean(text: str) -> str:
    """One spelling for a name, whichever Unicode form and padding it came in."""
    return unicodedata.normalize("NFC", text.replace("\0", "").replace("\N{NO-BREAK SPACE}", " ").strip())


def read_csv(
    url: str, required: Sequence[str], aliases: Mapping[str, str] = PATH_ALIASES
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's number and cells, under the first row that names the ``required`` columns."""
    text = read_text(url)
    for delimiter in ",;\t|":
        lines = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            if rows := under_header(url, lines, required, aliases):
                yield from rows
                return
        except csv.Error as error:
            raise UsageError(f"{url}, line {lines.line_num}: {error}") from None
    raise UsageError(f"{url} needs a header row with the columns {', '.join(required)}")


def under_header(
    url: str, lines: Iterable[Sequence[str]], required: Sequence[str], aliases: Mapping[str, str]
) -> Iterator[tuple[int, dict[str, str]]] | None:
    """Rows by lower-case column name, without title rows and blank ones; nothing if there is no header."""
    numbered = enumerate(lines, 1)
    for number, cells in numbered:
        header = [re.sub(r"[\s_-]+", "_", cell.strip().lower()) for cell in cells]
        header = [name if aliases.get(name, name) in header else aliases[name] for name in header]
        if set(required) <= set(header):
            break
        if number >= HEADER_WITHIN:
            return None
    else:
        return None
    if twice := [name for name in required if header.count(name) > 1]:
        raise UsageError(f"{url} has two columns called {twice[0]}")

    def rows(heading: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
        for number, cells in numbered:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise UsageError(f"{url}, row {number}: more cells than columns; quote cells with separators")
            if any(cell.strip() for cell in cells) and cells != heading:
                values = [_unguard(cell).strip() for cell in cells] + [""] * len(header)
                yield number, dict(zip(header, values, strict=False))

    return rows(cells)


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _RISKY.match(cell) else cell


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.6g}"
    return f"'{value}" if isinstance(value, str) and _RISKY.match(value) else value


def csv_line(row: Iterable[Any]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(map(_cell, row))
    return (text.getvalue()[:-2] + "\n").encode(errors="backslashreplace")


def csv_bytes(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> bytes:
    return csv_line(header) + b"".join(map(csv_line, rows))


def write_csv(stream: IO[bytes], header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Stream the rows as they come."""
    stream.write(csv_line(header))
    for row in rows:
        stream.write(csv_line(row))
        stream.flush()
