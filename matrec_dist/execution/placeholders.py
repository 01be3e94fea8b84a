"""Empty modules in place of those that a library imports, but that the work at hand never uses.

This changes a whole process, so it is only for one of matrec's own that does a single job.
"""

import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType


class _Placeholder(ModuleType):
    """Each name in it is an empty class. No value is an instance of one, and calling it with arguments raises."""

    __version__ = "9999"

    def __getattr__(self, name: str) -> type:
        if name.startswith("__"):
            raise AttributeError(name)
        setattr(self, name, type(name, (), {}))
        return getattr(self, name)


class _Finder(MetaPathFinder, Loader):
    def __init__(self, packages: Sequence[str]) -> None:
        self.prefixes = tuple(f"{package}." for package in packages)

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if f"{name}.".startswith(self.prefixes) else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Placeholder(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


def skip_imports(packages: Sequence[str]) -> None:
    """From now on, importing any of the packages, or a module in one, gives a placeholder."""
    sys.meta_path.insert(0, _Finder(packages))
