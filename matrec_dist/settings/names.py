"""Refusing a name that is not among the choices."""

from collections.abc import Iterable
from difflib import get_close_matches

from matrec_dist.errors import UsageError


def unknown(what: str, name: str, choices: Iterable[str]) -> UsageError:
    choices = list(dict.fromkeys(choices))
    guess = "".join(f" (did you mean {match}?)" for match in get_close_matches(name, choices, 1, 0.75))
    return UsageError(f"unknown {what} {name!r}{guess}; choose from {', '.join(choices)}")
