"""Tells the user what is happening."""

from collections.abc import Iterator
from contextlib import contextmanager

from wit_world.imports import report as _host

from ._edge import attempt


@contextmanager
def step(title: str) -> Iterator[None]:
    """Shows a `with` block as a step."""
    _host.begin_step(title)
    succeeded = False
    try:
        yield
        succeeded = True
    finally:
        _host.end_step(succeeded)


def progress(text: str) -> None:
    """Says how far the current step has come."""
    _host.progress(text)


def debug(message: str) -> None:
    """A line that only -v shows."""
    _host.log(_host.Level.DEBUG, message)


def info(message: str) -> None:
    """A log line."""
    _host.log(_host.Level.INFO, message)


def warn(message: str) -> None:
    """A warning."""
    _host.log(_host.Level.WARNING, message)


def file(path: str, contents: str | bytes) -> None:
    """Hands over an output file, which is written only if the run succeeds."""
    attempt(_host.file, path, contents.encode() if isinstance(contents, str) else contents)
