"""What the component exports. `host build` picks the classes that the plugin's world needs.

The component is a snapshot of the interpreter, taken once this module has been imported.
"""

import importlib
import json
import os
import sys
import traceback
import zlib
from collections.abc import Coroutine, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from componentize_py_types import Err
from wit_world.imports import types

from ._edge import Error, HostError, dump, guard_marker

# Large parts of the standard library that cannot work in the sandbox.
_LEFT_OUT = {"ensurepip", "idlelib", "pydoc_data", "tkinter", "turtle", "turtledemo", "venv"}
_MOST_PLACES = 20


class KeptSources:
    """Imports from memory, since a running plugin has no files.

    Much of the standard library imports on first use, as `datetime.strptime` and the codecs do.
    """

    def __init__(self) -> None:
        self._sources: dict[str, bytes] = {}
        self._packages: set[str] = set()

    def keep(self, folder: str, prefix: str = "") -> None:
        """Keeps the modules and packages in a folder."""
        for entry in os.listdir(folder):
            path = os.path.join(folder, entry)
            stem = entry.removesuffix(".py")
            if not stem.isidentifier() or stem == "__init__" or prefix + stem in _LEFT_OUT:
                continue
            if stem != entry:
                self._read(prefix + stem, path)
            elif os.path.isfile(os.path.join(path, "__init__.py")):
                self._read(prefix + stem, os.path.join(path, "__init__.py"))
                self._packages.add(prefix + stem)
                self.keep(path, f"{prefix}{stem}.")

    def _read(self, name: str, path: str) -> None:
        if name not in sys.modules and name not in self._sources:
            with open(path, "rb") as source:
                self._sources[name] = zlib.compress(source.read())

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._sources:
            return None
        loader: Any = self
        return ModuleSpec(name, loader, is_package=name in self._packages)

    def create_module(self, spec: ModuleSpec) -> None:
        """Asks for an ordinary module."""

    def exec_module(self, module: ModuleType) -> None:
        source = zlib.decompress(self._sources[module.__name__])
        file = module.__name__.replace(".", "/") + ".py"
        exec(compile(source, file, "exec"), module.__dict__)


def _keep_sources(app: ModuleType) -> None:
    """Keeps the plugin's own folder, the standard library, and the rest of each package in use."""
    kept = KeptSources()
    folders = [os.path.dirname(module.__file__ or "") for module in (app, traceback)]
    for folder in folders:
        kept.keep(folder)
    for name, module in list(sys.modules.items()):
        if "." not in name and name not in sys.stdlib_module_names:
            for folder in filter(os.path.isdir, getattr(module, "__path__", [])):
                kept.keep(folder, f"{name}.")
    sys.meta_path.append(kept)


_app = importlib.import_module("app")
if sys.platform == "wasi":
    _keep_sources(_app)


def _finish(coroutine: Coroutine[Any, Any, Any]) -> Any:
    """Runs an `async def`. Every call to the host is synchronous, so it needs no event loop."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        return end.value
    raise Error("a plugin has no event loop, so it cannot await asyncio")


def _places(error: Exception) -> list[str]:
    """The lines outside this SDK that led to an error, innermost first."""
    folder = os.path.dirname(getattr(_app, "__file__", None) or "") + "/"
    return [
        f"{frame.f_code.co_filename.removeprefix(folder)}:{line} in {frame.f_code.co_name}"
        for frame, line in reversed(list(traceback.walk_tb(error.__traceback__)))
        if frame.f_globals.get("__package__") != __package__
    ]


def _answer(name: str, *arguments: str) -> str:
    try:
        parsed = [json.loads(text, object_hook=guard_marker) for text in arguments]
        result = getattr(_app, name)(*parsed)
        return dump(_finish(result) if isinstance(result, Coroutine) else result)
    except HostError as error:
        failed: Error = error
        failed.details["at"] = next(iter(_places(error)), None)
    except Error as error:
        failed = error
    except Exception as error:
        trace = "".join(f"\nat {place}" for place in _places(error)[:_MOST_PLACES])
        failed = Error(f"{type(error).__name__}: {error}{trace}")
    raw = types.Error(failed.reason, str(failed), failed.retryable, json.dumps(failed.details))
    failure: Any = Err(raw)
    raise failure


class Runner:
    def run(self, input: str) -> str:
        return _answer("run", input)


class Uninstaller:
    def uninstall(self, input: str) -> None:
        _answer("uninstall", input)


class Reconciler:
    def watches(self, input: str) -> str:
        return _answer("watches", input)

    def reconcile(self, input: str, key: str) -> str:
        return _answer("reconcile", input, key)
