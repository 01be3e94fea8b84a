"""Tell what things in photos are made of. The functions here mirror the ``matrec`` commands."""

from importlib import import_module
from typing import Any

_MODULES = {
    "api.learning": ("search", "train", "sweep"),
    "api.prediction": ("load",),
    "api.exporting": ("export",),
    "api.evaluation": ("evaluate",),
    "api.comparison": ("compare",),
    "api.checking": ("check",),
    "api.extraction": ("extract", "show"),
    "api.indexing": ("index",),
    "api.finding": ("find",),
    "api.site": ("check_progress",),
    "api.suggesting": ("suggest",),
    "api.labelling": ("label",),
    "api.demo": ("demo",),
    "errors": ("MatrecError", "UsageError"),
    "progress": ("Progress",),
}
__all__ = [name for names in _MODULES.values() for name in names]


def __getattr__(name: str) -> Any:
    """Heavy imports wait until a name is used."""
    for module, names in _MODULES.items():
        if name in names:
            from matrec_dist.guest import import_as_guest

            return getattr(import_as_guest(f"{__name__}.{module}"), name)
    if name == "__version__":
        return import_module("importlib.metadata").version("matrec-dist")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
