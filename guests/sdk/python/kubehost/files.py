"""The read-only tree that the user handed to the run with `--files`."""

import json
from dataclasses import dataclass
from typing import Any

from wit_world.imports import files as _host

from ._edge import attempt, call


@dataclass(frozen=True)
class Entry:
    """One file: its path in the tree, and its size in bytes."""

    path: str
    size: int


@dataclass(frozen=True)
class Document:
    """One document of a YAML or JSON stream. `origin` is where it starts, as in `web.yaml:12`."""

    origin: str
    value: Any


def entries() -> list[Entry]:
    """Every file, sorted by path."""
    return [Entry(entry.path, entry.size) for entry in _host.entries()]


def read(path: str) -> bytes:
    """The bytes of one file."""
    return bytes(attempt(_host.read, path))


def _placed(name: str, found: list[Any]) -> list[Document]:
    return [Document(f"{name}:{one.line}", json.loads(one.value)) for one in found]


def documents(path: str) -> list[Document]:
    """The documents of one file that are not empty, read as kubectl reads them."""
    return _placed(path, call(_host.documents, path))


def parse(name: str, text: str | bytes) -> list[Document]:
    """The same for text that the plugin made. `name` stands for it in messages."""
    return _placed(name, call(_host.parse, name, text.encode() if isinstance(text, str) else text))
