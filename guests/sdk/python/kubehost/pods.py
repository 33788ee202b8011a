"""Evicts Pods, and reads their logs. wit/pods.wit lists each call's options."""

from typing import Any

from wit_world.imports import pods as _host

from ._edge import Object, call


def _place(pod: Object) -> tuple[str | None, str]:
    metadata = pod.get("metadata", pod)
    return metadata.get("namespace"), metadata["name"]


def evict(pod: Object, **options: Any) -> bool:
    """Asks for a Pod's deletion within its disruption budget, and gives whether it existed."""
    return bool(call(_host.evict, *_place(pod), **options))


def log(pod: Object, **options: Any) -> str:
    """The end of a container's log."""
    return str(call(_host.log, *_place(pod), **options))
