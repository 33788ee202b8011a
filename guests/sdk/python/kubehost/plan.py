"""Proposes objects that a task could not know beforehand, and writes them once they are agreed to.

wit/plan.wit lists each call's options.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from wit_world.imports import plan as _host

from ._edge import Object, call, dump, load, ref
from .files import Document


@dataclass(frozen=True)
class Hook:
    """An item that is no member of the release, and is never pruned."""

    item: Document | Object


@dataclass(frozen=True)
class Planned:
    """One object that has been agreed to. `item` is the index of what it came from."""

    number: int
    item: int
    target: Object


def open(package: str | None = None, version: str = "") -> Object:
    """Says which package the task installs, and gives the release's `name`, `revision` and more."""
    named = None if package is None else {"name": package, "version": version}
    return load(call(_host.open, package=named))


def served() -> list[str]:
    """Each API version that is served, as in `apps/v1`, and each kind, as in `apps/v1/Deployment`."""
    return list(call(_host.served))


def lookup(
    api_version: str, kind: str, namespace: str | None = None, name: str | None = None
) -> list[Object]:
    """The object of this name or, without one, all of the kind, as far as the task may see them."""
    return [load(text) for text in call(_host.lookup, api_version, kind, namespace, name)]


def _item(index: int, given: Document | Object | Hook) -> Any:
    item = given.item if isinstance(given, Hook) else given
    document = item if isinstance(item, Document) else Document(f"item {index}", item)
    return _host.Item(dump(document.value), document.origin, isinstance(given, Hook))


def _named(raw: Any) -> Object:
    return ref(raw.api_version, raw.kind, raw.name, raw.namespace)


def propose(items: Iterable[Document | Object | Hook], **options: Any) -> list[Planned]:
    """Has the host check the objects and get consent. If anything is refused, the run ends."""
    sent = [_item(index, item) for index, item in enumerate(items)]
    agreed = call(_host.propose, sent, **options)
    return [Planned(number, one.item, _named(one.target)) for number, one in enumerate(agreed)]


def apply(objects: Iterable[Planned], **options: Any) -> list[Object]:
    """Applies these objects, each after what it needs, and gives what each is called."""
    return [_named(raw) for raw in call(_host.apply, [one.number for one in objects], **options)]


def settle(objects: Iterable[Planned], **options: Any) -> None:
    """Waits until these objects are ready."""
    call(_host.settle, [one.number for one in objects], **options)


def remove(planned: Planned) -> bool:
    """Deletes an object if it is the release's own, and gives whether there was one."""
    return bool(call(_host.remove, planned.number))
