"""Hashes of all that a user's function reads: other functions, classes, modules' attributes and objects.

They must be the same in every process, so they depend on no address, no set's order and no module's name.
"""

import hashlib
import inspect
import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import numpy as np

_LIBRARY_FOLDERS = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
#: The special methods that bear on a result. Dataclasses generate most others, differently in each Python.
_SPECIAL_METHODS = ("__init__", "__post_init__", "__call__", "__getitem__")


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """A function's code, with that of the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def source_of(function: FunctionType) -> list[bytes]:
    """A function's text or, if it was typed at a prompt, its bytecode."""
    try:
        return [inspect.getsource(function).strip().encode()]
    except OSError:
        parts = []
        for code in nested_code(function.__code__):
            constants = [item for item in code.co_consts if not isinstance(item, CodeType)]
            parts.append(code.co_code + repr((code.co_names, constants)).encode())
        return parts


def dependencies(function: object) -> dict[str, str]:
    """Follow a function through the user's own code, and hash each thing that it reads.

    An installed library's functions and classes count by name alone, and an object that cannot be pickled by its type.

    Returns
    -------
    dict
        A hash for each function's source and for each name that it reads.
    """
    walker = _Walker(str(getattr(function, "__module__", "")).partition(".")[0])
    found = {"": walker.digest(function)}
    for number, own in enumerate(walker.functions):  # the list grows as more are met
        found[str(number)] = _hash(source_of(own))
        for name, value in walker.read_by(own).items():
            found[f"{number}.{name}"] = walker.digest(value)
    return found


def _hash(parts: Iterable[str | bytes]) -> str:
    state = hashlib.sha256()
    for part in parts:
        state.update(hashlib.sha256(part if isinstance(part, bytes) else ascii(part).encode()).digest())
    return state.hexdigest()[:32]


class _Walker:
    def __init__(self, package: str) -> None:
        self.package = package
        self.functions: list[FunctionType] = []
        #: By ``id``. Holding the value keeps its ``id`` from being used again.
        self._known: dict[int, tuple[object, str]] = {}

    def is_own(self, module_name: str | None) -> bool:
        package = str(module_name).partition(".")[0]
        if package in (self.package, "__main__"):
            return True
        path = getattr(sys.modules.get(str(module_name)), "__file__", None)
        return bool(path) and package != "matrec_dist" and not str(path).startswith(_LIBRARY_FOLDERS)

    def read_by(self, function: FunctionType) -> dict[str, object]:
        names = sorted({name for code in nested_code(function.__code__) for name in code.co_names})
        read = {name: function.__globals__[name] for name in names if name in function.__globals__}
        read |= inspect.getclosurevars(function).nonlocals
        read |= {"()": function.__defaults__, "(*)": function.__kwdefaults__}
        imported = [sys.modules[name] for name in names if name in sys.modules]  # inside the function
        modules = [value for value in [*read.values(), *imported] if isinstance(value, ModuleType)]
        for module in modules:  # the list grows, for ``package.module.name``
            if not self.is_own(module.__name__):
                continue
            for name in filter(vars(module).__contains__, names):
                value = read[f"{module.__name__}.{name}"] = vars(module)[name]
                if isinstance(value, ModuleType) and value not in modules:
                    modules.append(value)
        return {name: value for name, value in read.items() if not name.endswith("__")}

    def digest(self, value: object) -> str:
        if value is None or type(value) in (bool, int, float, complex, str):
            return repr(value)
        if id(value) not in self._known:
            self._known[id(value)] = value, "itself"
            try:
                parts = self._parts(value)
            except Exception:  # whatever a library raises for an object that it will not take apart
                parts = []
            self._known[id(value)] = value, _hash([type(value).__name__, *parts])
        return self._known[id(value)][1]

    def _parts(self, value: object) -> list[str | bytes]:
        if isinstance(value, bytes | bytearray):
            return [bytes(value)]
        if isinstance(value, list | tuple):
            return [self.digest(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(self.digest(item) for item in value)
        if isinstance(value, dict):
            return [self.digest(item) for item in value.items() if item[0] != "_sklearn_version"]
        if isinstance(value, ModuleType):
            return [value.__name__]
        if isinstance(value, type):
            return self._class_parts(value)
        if isinstance(value, os.PathLike):  # by what it holds, since it lies elsewhere on another machine
            return [Path(value).read_bytes()] if os.path.isfile(value) else []
        if isinstance(value, FunctionType) and self.is_own(value.__module__):
            self.functions.append(value)
            return [value.__name__, self.digest(getattr(value, "__wrapped__", None))]
        if inspect.ismethod(value):
            return [self.digest(value.__func__), self.digest(value.__self__)]
        if isinstance(value, property):
            return [self.digest(value.fget)]
        if hasattr(value, "__wrapped__"):  # cached, compiled or otherwise decorated
            return [self.digest(value.__wrapped__)]
        if inspect.isroutine(value) and hasattr(value, "__name__"):
            return [value.__name__]
        if hasattr(value, "__array__"):
            array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)  # PyTorch's need this
            content = self.digest(array.tolist()) if array.dtype.hasobject else array.tobytes()
            return [array.dtype.str, str(array.shape), content]
        pickled = value.__reduce_ex__(4)
        if isinstance(pickled, str):
            return [pickled]
        state = [list(part) if isinstance(part, Iterator) else part for part in pickled[1:]]
        return [self.digest(type(value)), self.digest(state)]

    def _class_parts(self, kind: type) -> list[str | bytes]:
        parts: list[str | bytes] = [kind.__name__]
        for base in kind.__mro__:
            members = vars(base) if self.is_own(base.__module__) else {}
            for name, member in sorted(members.items()):
                is_generated = "__create_fn__" in getattr(getattr(member, "__code__", None), "co_qualname", "")
                if not is_generated and (name in _SPECIAL_METHODS or not name.startswith("__")):
                    parts += [name, self.digest(member)]
        return parts
