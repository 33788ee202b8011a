"""Between Python's values and the contract's."""

import json
from collections.abc import Callable
from typing import Any, NoReturn

from componentize_py_types import Err
from wit_world.imports import types

Object = dict[str, Any]


class Error(Exception):
    """A failure. The reason `InvalidInput` gives exit code 2 if nothing has been written."""

    def __init__(
        self,
        message: str,
        reason: str = "Failed",
        retryable: bool = False,
        details: Object | None = None,
    ) -> None:
        super().__init__(message)
        self.reason = reason
        self.retryable = retryable
        self.details = details or {}


class HostError(Error):
    """A failure of a call to the host, and not one that the plugin worded itself."""


def _refuse_secret() -> NoReturn:
    raise Error(
        "a secret stays in the host, so it cannot be made into text or JSON\n"
        "pass its Value to secret.apply or secret.create, or call reveal() with that grant"
    )


class Hidden:
    """Stands for a secret. As text it would be stored in the secret's place, so it refuses."""

    def __str__(self) -> str:
        _refuse_secret()

    def __format__(self, specification: str) -> str:
        _refuse_secret()


class _Marker(Hidden, dict[str, Any]):
    """A secret field of the input. It may still be shown with the input, or passed through."""


def guard_marker(parsed: Object) -> Object:
    return _Marker(parsed) if parsed.keys() == {"$secret"} else parsed


def dump(value: Any) -> str:
    def refuse(other: object) -> NoReturn:
        if isinstance(other, Hidden):
            _refuse_secret()
        raise TypeError(f"Object of type {type(other).__name__} is not JSON serializable")

    return json.dumps(value, default=refuse)


def ref(api_version: str, kind: str, name: str, namespace: str | None = None) -> Object:
    """An object with nothing but its identity. Any full object names itself just as well."""
    metadata = {"name": name} if namespace is None else {"name": name, "namespace": namespace}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}


def target(named: Object) -> Any:
    metadata = named.get("metadata", named)
    namespace = metadata.get("namespace")
    return types.ObjectRef(named["apiVersion"], named["kind"], namespace, metadata["name"])


def call(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Calls the host with `options` as the last argument."""
    named = {}
    for key, value in options.items():
        first, *rest = key.split("_")
        if value is not None:
            named[first + "".join(word.title() for word in rest)] = value
    return attempt(function, *arguments, dump(named))


def attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except Err as failure:
        error = failure.value
    raise HostError(error.message, error.reason, error.retryable, json.loads(error.details))


def load(text: str) -> Object:
    loaded: Object = json.loads(text)
    return loaded


def maybe(text: str | None) -> Object | None:
    return None if text is None else load(text)


def seen(outcome: Any) -> Object | None:
    return maybe(getattr(outcome, "value", None))
