"""Reads and writes objects. wit/kube.wit lists each call's options."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from wit_world.imports import kube as _host

from ._edge import Object, call, dump, load, maybe, target


def get(named: Object, **options: Any) -> Object | None:
    """The object, or None."""
    return maybe(call(_host.get, target(named), **options))


def list(
    api_version: str, kind: str, namespace: str | None = None, **options: Any
) -> Iterator[Object]:
    """Every matching object, page by page."""
    while True:
        page = call(_host.list, api_version, kind, namespace, **options)
        yield from map(load, page.items)
        if page.next is None:
            return
        options["continue"] = page.next


def create(new: Object, **options: Any) -> Object:
    """Creates an object that the release does not track."""
    return load(call(_host.create, dump(new), **options))


def apply(wanted: Object, **options: Any) -> Object:
    """Applies an object server-side."""
    return load(call(_host.apply, dump(wanted), **options))


def apply_all(wanted: Iterable[Object], **options: Any) -> Sequence[Object]:
    """Applies objects concurrently, Namespaces and CRDs first."""
    applied = call(_host.apply_all, [dump(one) for one in wanted], **options)
    return [load(text) for text in applied]


def apply_status(wanted: Object, **options: Any) -> Object:
    """Applies an object's `status`."""
    return apply(wanted, subresource="status", **options)


def patch(named: Object, changes: Object | Sequence[Object], **options: Any) -> Object:
    """Patches an object: by merge, or as `type="json"` or `type="strategic"` says."""
    return load(call(_host.patch, target(named), dump(changes), **options))


def delete(named: Object, **options: Any) -> bool:
    """Deletes an object, and gives whether it existed."""
    return bool(call(_host.delete, target(named), **options))


def owns(named: Object) -> bool:
    """Whether this release brought the object into being."""
    return bool(call(_host.owns, target(named)))


def serves(api_version: str, kind: str) -> bool:
    """Whether the server serves a kind."""
    return bool(call(_host.serves, api_version, kind))


def server_version() -> Object:
    """The server's `major`, `minor`, `gitVersion` and more."""
    return load(call(_host.server_version))
