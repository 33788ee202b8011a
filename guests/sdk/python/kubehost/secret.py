"""Places secret values without seeing them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from wit_world.imports import derive as _derive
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


def _part(part: Value | str) -> Any:
    if isinstance(part, str):
        return _derive.Part_Text(part)
    if isinstance(part, Value):
        return _derive.Part_Handle(part.handle)
    raise TypeError(f"a Secret's data is a Value or a str, not {type(part).__name__}")


def join(*parts: Value | str, encoding: Literal["url", "base64", "htpasswd"] | None = None) -> Value:
    """The parts one after another. Store each generated part first, or in the same write.

    `htpasswd` takes a user and a password.
    """
    return Value(call(_derive.join, [_part(part) for part in parts], encoding=encoding))


def private_key(algorithm: str | None = None) -> Value:
    """A private key in PEM. A Secret that already has one keeps it."""
    return Value(call(_derive.private_key, algorithm=algorithm))


def public_key(key: Value) -> Value:
    """The public half of a private key."""
    return Value(call(_derive.public_key, key.handle))


def certificate(key: Value, common_name: str, issuer: tuple[Value, Value] | None = None, **options: Any) -> Value:
    """A certificate for `key`, which `reveal()` gives with no grant. wit/derive.wit lists the options.

    `issuer` is a CA's certificate and key.
    """
    handles = None if issuer is None else (issuer[0].handle, issuer[1].handle)
    return Value(call(_derive.certificate, key.handle, handles, common_name=common_name, **options))


def _write(function: Any, template: Object, data: Mapping[str, Value | str]) -> Written:
    entries = [(key, (value if isinstance(value, Value) else join(value)).handle) for key, value in data.items()]
    written = call(function, dump(template), entries)
    return Written(written.created, load(written.metadata))


def create(template: Object, data: Mapping[str, Value | str]) -> Written:
    """Creates a Secret, unless one of that name exists. `template` has no `data`."""
    return _write(_host.create, template, data)


def apply(template: Object, data: Mapping[str, Value | str]) -> Written:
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
