"""Places secret values without seeing them."""

from dataclasses import dataclass
from typing import Any

from wit_world.imports import secret as _host

from ._edge import Hidden, Object, call, dump, load, maybe, seen


@dataclass(frozen=True, repr=False)
class Value(Hidden):
    """Bytes that stay in the host. Making text or JSON of it is an error."""

    handle: Any

    def __repr__(self) -> str:
        # A list or a dict makes its text from the `repr` of its items.
        return str(self)

    @property
    def is_unchanged(self) -> bool:
        """Whether this input was given as "set, and unchanged"."""
        return bool(self.handle.is_unchanged())

    def reveal(self) -> bytes:
        """The bytes themselves, which takes a grant of its own."""
        return bytes(call(_host.reveal, self.handle))


@dataclass(frozen=True)
class Written:
    """Whether a write created the Secret, and the Secret without its data."""

    created: bool
    secret: Object


def from_input(marker: Object) -> Value:
    """The value of a secret input field."""
    return Value(call(_host.from_input, marker["$secret"]))


def from_key(name: str, key: str, namespace: str | None = None) -> Value | None:
    """One key of an existing Secret, if it is there."""
    handle = call(_host.from_key, namespace, name, key)
    return None if handle is None else Value(handle)


def generate(length: int = 32, alphabet: str | None = None) -> Value:
    """A random value. A key that already has a value keeps it."""
    return Value(call(_host.generate, length=length, alphabet=alphabet))


def from_bytes(data: bytes) -> Value:
    """The plugin's own bytes."""
    return Value(call(_host.from_bytes, data))


def _write(function: Any, template: Object, data: dict[str, Value]) -> Written:
    entries = [(key, value.handle) for key, value in data.items()]
    written = call(function, dump(template), entries)
    return Written(written.created, load(written.metadata))


def create(template: Object, data: dict[str, Value]) -> Written:
    """Creates a Secret, unless one of that name exists. `template` has no `data`."""
    return _write(_host.create, template, data)


def apply(template: Object, data: dict[str, Value]) -> Written:
    """Applies a Secret. `template` is the Secret without `data`."""
    return _write(_host.apply, template, data)


def metadata(name: str, namespace: str | None = None) -> Object | None:
    """A Secret without its data and annotations, if it exists."""
    return maybe(call(_host.metadata, namespace, name))


def wait(name: str, namespace: str | None = None, **options: Any) -> Object | None:
    """Waits until a Secret exists, has `key=`, or is `gone=True`."""
    return seen(call(_host.wait, namespace, name, **options))


def delete(name: str, namespace: str | None = None, **options: Any) -> bool:
    """Deletes a Secret, and gives whether it existed."""
    return bool(call(_host.delete, namespace, name, **options))
