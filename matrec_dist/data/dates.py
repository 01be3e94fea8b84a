"""Dates as people type them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta

from dateutil import parser

from matrec_dist.errors import UsageError

EPOCH = datetime(1970, 1, 1)
DAY = 86400
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_DAY_AND_MONTH = re.compile(r"^\D*(\d{1,2})[/. -]+(\d{1,2})[/. -]+(?:\d{4}|\d{2})(?!\d)")
_FIELDS = {
    "%Y": r"(?P<year>(?:19|20)\d\d)",
    "%y": r"(?P<year>\d\d)",
    "%m": r"(?P<month>\d\d?)",
    "%d": r"(?P<day>\d\d?)",
}
_FIELDS |= dict.fromkeys(("%H", "%M", "%S"), r"\d\d")
IN_NAMES = re.compile(r"(?<!\d)(?P<year>20\d\d)([-_.]?)(?P<month>\d\d)\2(?P<day>\d\d)(?:\d{6})?(?!\d)")


def in_seconds(moment: datetime) -> int:
    """By the clock that was on site; no time zone is applied. 0 stands for no date."""
    return int((moment.replace(tzinfo=None) - EPOCH).total_seconds())


def day_text(seconds: int) -> str:
    return (EPOCH + timedelta(seconds=int(seconds))).date().isoformat() if seconds else ""


def read_dates(cells: Iterable[tuple[str, str]], day_first: bool | None = None) -> list[int]:
    """Each (where, text) in seconds; 0 for a blank. One date like 25/03 settles the order for all."""
    cells = list(cells)
    pairs = [(where, text, int(m[1]), int(m[2])) for where, text in cells if (m := _DAY_AND_MONTH.match(text))]
    for where, text, first, second in pairs:
        if max(first, second) > 12:
            if day_first not in (None, first > 12):
                raise UsageError(f"{where}: {text} has its day and month the other way round; use yyyy-mm-dd")
            day_first = first > 12
    for where, text, first, second in pairs:
        if day_first is None and first != second:
            raise UsageError(f"{where}: day and month are ambiguous in {text}; add --day-first or --month-first")
    return [_read(where, text, bool(day_first)) if text else 0 for where, text in cells]


def _read(where: str, text: str, day_first: bool) -> int:
    if re.fullmatch(r"[2-7]\d{4}([.,]\d+)?", text):  # a spreadsheet's count of days
        return in_seconds(_SPREADSHEET_EPOCH + timedelta(days=float(text.replace(",", "."))))
    text = re.sub(r"^(\d{4}):(\d\d):(\d\d)", r"\1-\2-\3", text)
    day_first = day_first if _DAY_AND_MONTH.match(text) else not re.match(r"\d{4}|\D", text)
    with suppress(ValueError, OverflowError):
        # A part that the text leaves out would come from the default, and so differ.
        defaults = datetime(2000, 1, 1), datetime(2004, 3, 3)
        one, other = (parser.parse(text, default=d, dayfirst=day_first, ignoretz=True) for d in defaults)
        if one == other and not re.fullmatch(r"\d{1,7}", text):
            return in_seconds(one)
    raise UsageError(f"{where}: {text!r} is not a whole date; write it like 2026-03-25")


def name_pattern(template: str) -> re.Pattern[str]:
    """From ``%Y``, ``%y``, ``%m``, ``%d``, ``%H``, ``%M``, ``%S``, ``*`` and plain text."""
    if any(sum(map(template.count, codes)) != 1 for codes in (("%Y", "%y"), ("%m",), ("%d",))):
        raise UsageError("a date pattern holds %Y, %m and %d once each, as in IMG_%d-%m-%Y")
    parts = re.split(r"(%.|\*)", template)
    return re.compile("".join(".*?" if part == "*" else _FIELDS.get(part) or re.escape(part) for part in parts))


def from_name(pattern: re.Pattern[str], name: str) -> int:
    for match in list(pattern.finditer(name))[::-1]:
        with suppress(ValueError):
            year, month, day = (int(match[part]) for part in ("year", "month", "day"))
            return in_seconds(datetime(year + 2000 * (year < 100), month, day))
    return 0
