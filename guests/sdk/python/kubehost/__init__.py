"""Write kubehost plugins in Python. Objects are dicts, and failures are `Error` exceptions.

A task defines `run(input)`, and may define `uninstall(input)`. A controller defines
`watches(input)` and `reconcile(input, key)`. Options are keyword arguments in snake_case, such as
`label_selector=` or `timeout="5m"`.
"""

from . import context, files, kube, meta, plan, pods, report, secret, wait
from ._edge import Error, Object, ref

__all__ = ["Error", "Object", "context", "files", "kube", "meta", "plan", "pods", "ref", "report", "secret", "wait"]
