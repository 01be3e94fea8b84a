"""Refusing a name that is not among the choices."""

from collections.abc import Iterable
from difflib import get_close_matches

from matrec_dist.errors import UsageError


def unknown(what: str, name: str, choices: Iterable[str]) -> UsageError:
    """The error for a name that is not among the choices, with the closest one."""
    choices = list(dict.fromkeys(choices))
    close = get_close_matches(name, choices, n=1, cutoff=0.75)
    guess = f" (did you mean {close[0]}?)" if close else ""
    return UsageError(f"unknown {what} {name!r}{guess}; choose from {', '.join(choices)}")
