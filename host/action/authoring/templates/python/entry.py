"""The entry of `host build`'s first attempt, which is for a plain task."""

import app
from kubehost._exports import Runner as Runner

_NAMES = ("run", "uninstall", "watches", "reconcile")
_found = [name for name in _NAMES if callable(getattr(app, name, None))]
if _found != ["run"]:
    # In two parts, so that a traceback's copy of this line is no report.
    raise RuntimeError("kubehost-" + "functions[" + ",".join(_found) + "]")
