"""Dates as people type them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta

from dateutil import parser

from matrec_dist.errors import UsageError

EPOCH = datetime(1970, 1, 1)
DAY = 86400  # seconds
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_DAY_AND_MONTH = re.compile(r"^\D*(\d{1,2})[/. -]+(\d{1,2})[/. -]+(?:\d{4}|\d{2})(?!\d)")
_ISO = re.compile(r"20\d\d-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?")
_FIELDS = {
    "%Y": r"(?P<year>(?:19|20)\d\d)",
    "%y": r"(?P<year>\d\d)",
    "%m": r"(?P<month>\d\d?)",
    "%d": r"(?P<day>\d\d?)",
    "%H": r"\d\d",
    "%M": r"\d\d",
    "%S": r"\d\d",
    "*": ".*?",
}
#: A date such as 20260325 or 2026-03-25 in a file's name, perhaps followed by a time.
IN_NAMES = re.compile(r"(?<!\d)(?P<year>20\d\d)([-_.]?)(?P<month>\d\d)\2(?P<day>\d\d)(?:\d{6})?(?!\d)")


def in_seconds(moment: datetime) -> int:
    """Seconds since 1970 by the clock that was on site; no time zone is applied. 0 stands for no date."""
    return int((moment.replace(tzinfo=None) - EPOCH).total_seconds())


def day_text(seconds: int) -> str:
    """The day as ``yyyy-mm-dd``, or nothing for no date."""
    if not seconds:
        return ""
    return (EPOCH + timedelta(seconds=int(seconds))).date().isoformat()


def read_dates(cells: Iterable[tuple[str, str]], day_first: bool | None = None) -> list[int]:
    """Read dates that were typed by one hand, so that one like 25/03 settles the order of day and month for all.

    Parameters
    ----------
    cells
        For each date, where it stands (for messages) and its text.
    day_first
        The order, if the user gave it.

    Returns
    -------
    list of int
        Each as by `in_seconds`; 0 for a blank.

    Raises
    ------
    UsageError
        If a date is incomplete, ambiguous, or in another order than the rest.
    """
    cells = list(cells)
    day_first = _order(cells, day_first)
    return [_read(where, text, day_first) if text else 0 for where, text in cells]


def _order(cells: list[tuple[str, str]], day_first: bool | None) -> bool:
    """Whether days come before months."""
    ambiguous = []
    for where, text in cells:
        match = _DAY_AND_MONTH.match(text)
        if not match:
            continue
        first, second = int(match[1]), int(match[2])
        if max(first, second) > 12:
            if day_first not in (None, first > 12):
                raise UsageError(f"{where}: {text} has its day and month the other way round; use yyyy-mm-dd")
            day_first = first > 12
        elif first != second:
            ambiguous.append((where, text))
    if day_first is None and ambiguous:
        where, text = ambiguous[0]
        raise UsageError(f"{where}: day and month are ambiguous in {text}; add --day-first or --month-first")
    return bool(day_first)


def _read(where: str, text: str, day_first: bool) -> int:
    if re.fullmatch(r"[2-7]\d{4}([.,]\d+)?", text):  # a spreadsheet's count of days
        days = float(text.replace(",", "."))
        return in_seconds(_SPREADSHEET_EPOCH + timedelta(days=days))
    text = re.sub(r"^(\d{4}):(\d\d):(\d\d)", r"\1-\2-\3", text)  # as EXIF has it
    if _ISO.fullmatch(text):  # far quicker than the general parser, and what long lists hold
        with suppress(ValueError):
            return in_seconds(datetime.fromisoformat(text))
    if not _DAY_AND_MONTH.match(text):
        starts_with_year_or_word = re.match(r"\d{4}|\D", text)
        day_first = not starts_with_year_or_word
    with suppress(ValueError, OverflowError):
        # A part that the text leaves out would come from the default, and so differ.
        one = parser.parse(text, default=datetime(2000, 1, 1), dayfirst=day_first, ignoretz=True)
        other = parser.parse(text, default=datetime(2004, 3, 3), dayfirst=day_first, ignoretz=True)
        if one == other and not re.fullmatch(r"\d{1,7}", text):
            return in_seconds(one)
    raise UsageError(f"{where}: {text!r} is not a whole date; write it like 2026-03-25")


def name_pattern(template: str) -> re.Pattern[str]:
    """Compile a pattern for `from_name`.

    Parameters
    ----------
    template
        Made of ``%Y``, ``%y``, ``%m``, ``%d``, ``%H``, ``%M``, ``%S``, ``*`` and plain text.
    """
    years = template.count("%Y") + template.count("%y")
    if (years, template.count("%m"), template.count("%d")) != (1, 1, 1):
        raise UsageError("a date pattern holds %Y, %m and %d once each, as in IMG_%d-%m-%Y")
    parts = re.split(r"(%.|\*)", template)
    return re.compile("".join(_FIELDS.get(part) or re.escape(part) for part in parts))


def from_name(pattern: re.Pattern[str], name: str) -> int:
    """The last real date that the pattern finds in a name, as by `in_seconds`; 0 if there is none."""
    for match in reversed(list(pattern.finditer(name))):
        year = int(match["year"])
        if year < 100:
            year += 2000
        with suppress(ValueError):
            return in_seconds(datetime(year, int(match["month"]), int(match["day"])))
    return 0
