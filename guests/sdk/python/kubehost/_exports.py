"""What the component exports. `host build` picks the classes that the plugin's world needs."""

import importlib
import json
from typing import Any

from componentize_py_types import Err
from wit_world.imports import types

from ._edge import Error

_app = importlib.import_module("app")


def _answer(name: str, *arguments: str) -> str:
    try:
        return json.dumps(getattr(_app, name)(*map(json.loads, arguments)))
    except Error as error:
        failure: Any = Err(types.Error(error.reason, str(error), error.retryable, json.dumps(error.details)))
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
