"""Names for the two kinds of value that have no fixed type."""

from typing import Any, TypeAlias

#: An object as JSON or TOML holds it, such as the contents of ``results.json``.
Json: TypeAlias = dict[str, Any]
#: The value of a setting or keyword option as the user gave it, which is checked where it is used.
Setting: TypeAlias = Any
