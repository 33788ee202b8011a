"""Waits for objects. Each takes `timeout="20m"`.

In a dry run, one that would block gives None at once.
"""

from collections.abc import Iterator
from typing import Any

from wit_world.imports import wait as _host

from ._edge import Object, call, dump, maybe, seen, target


def exists(named: Object, **options: Any) -> Object | None:
    """Until the object exists."""
    return seen(call(_host.exists, target(named), **options))


def condition(named: Object, kind: str, status: str = "True", **options: Any) -> Object | None:
    """Until a condition of the object's current generation has this status."""
    return seen(call(_host.condition, target(named), kind, status, **options))


def field(named: Object, pointer: str, value: Any, **options: Any) -> Object | None:
    """Until the field at a JSON pointer has this value."""
    return seen(call(_host.field, target(named), pointer, dump(value), **options))


def ready(named: Object, **options: Any) -> Object | None:
    """Until the object is ready by the kstatus rules."""
    return seen(call(_host.ready, target(named), **options))


def gone(named: Object, **options: Any) -> None:
    """Until the object is absent."""
    call(_host.gone, target(named), **options)


def watch(*sources: Object, **options: Any) -> Iterator[list[Object]]:
    """Yields all the watched objects, at first and after each change.

    `timeout` bounds the time between two.
    """
    objects: dict[tuple[int, str | None, str], Object | None] = {}
    with call(_host.Watch.open, dump(sources)) as opened:
        while hasattr(update := call(opened.next, **options), "value"):
            for change in update.value:
                objects[change.source, change.namespace, change.name] = maybe(change.object)
            yield [found for found in objects.values() if found is not None]
