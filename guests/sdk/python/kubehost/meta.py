"""What most controllers do with their objects: conditions, Events, owners and finalizers."""

from . import context, kube
from ._edge import Object

_STATUS = {True: "True", False: "False", None: "Unknown"}


def _now() -> str:
    return context.now().strftime("%Y-%m-%dT%H:%M:%SZ")


def _identity(of: Object) -> Object:
    metadata = of["metadata"]
    return {"apiVersion": of["apiVersion"], "kind": of["kind"], "name": metadata["name"], "uid": metadata["uid"]}


def condition(of: Object, kind: str) -> Object | None:
    """The object's condition of this type."""
    conditions: list[Object] = of.get("status", {}).get("conditions", [])
    return next((one for one in conditions if one["type"] == kind), None)


def set_condition(of: Object, kind: str, holds: bool | None, reason: str, message: str = "") -> bool:
    """Puts a condition into the object's status, and gives whether that changed. It writes nothing."""
    old = condition(of, kind)
    if old is None:
        old = {"type": kind}
        of.setdefault("status", {}).setdefault("conditions", []).append(old)
    before = dict(old)
    if old.get("status") != _STATUS[holds]:
        old["lastTransitionTime"] = _now()
    generation = of["metadata"].get("generation", 0)
    old.update(status=_STATUS[holds], reason=reason, message=message, observedGeneration=generation)
    return old != before


def event(about: Object, reason: str, message: str, *, warning: bool = False) -> None:
    """Records an Event that `kubectl describe` shows for the object. It needs `create` for Events."""
    namespace = about["metadata"].get("namespace")
    now = _now()
    kube.create(
        {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"generateName": "event-", "namespace": namespace or "default"},
            "involvedObject": _identity(about) | {"namespace": namespace},
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": message,
            "count": 1,
            "firstTimestamp": now,
            "lastTimestamp": now,
        }
    )


def set_owner(of: Object, owner: Object) -> Object:
    """Makes `owner` the controller of an object that is yet to be written, and gives that object."""
    reference = _identity(owner) | {"controller": True}
    metadata = of.setdefault("metadata", {})
    others = [old for old in metadata.get("ownerReferences", []) if old["uid"] != reference["uid"]]
    metadata["ownerReferences"] = [*others, reference]
    return of


def is_deleting(of: Object) -> bool:
    """Whether only finalizers keep the object from being gone."""
    return "deletionTimestamp" in of["metadata"]


def _write_finalizers(of: Object, finalizers: list[str]) -> None:
    # The version keeps this from undoing what another controller has just done to the list.
    version = of["metadata"]["resourceVersion"]
    of.update(kube.patch(of, {"metadata": {"finalizers": finalizers}}, resource_version=version))


def add_finalizer(of: Object, finalizer: str) -> bool:
    """Patches the finalizer in, unless it is there, and updates the object. Gives whether it wrote."""
    present = of["metadata"].get("finalizers", [])
    if finalizer in present:
        return False
    _write_finalizers(of, [*present, finalizer])
    return True


def remove_finalizer(of: Object, finalizer: str) -> bool:
    """Patches the finalizer out, if it is there, and updates the object. Gives whether it wrote."""
    present = of["metadata"].get("finalizers", [])
    if finalizer not in present:
        return False
    _write_finalizers(of, [name for name in present if name != finalizer])
    return True
