"""Facts about the run."""

from datetime import UTC, datetime

from wit_world.imports import context as _host


def namespace() -> str:
    """The run's namespace."""
    return str(_host.namespace())


def dry_run() -> bool:
    """Whether writes are only pretended."""
    return bool(_host.dry_run())


def now() -> datetime:
    """The time."""
    return datetime.fromtimestamp(_host.now() / 1000, UTC)
