"""The error that users are meant to read."""

from collections.abc import Sequence


class WfilError(Exception):
    """Names what is at fault, the cause and the remedy. Interfaces show it without a traceback."""


def bullets(lines: Sequence[str], limit: int = 20) -> str:
    """An indented list for a message, cut short when it is long."""
    rest = [f"and {len(lines) - limit} more"] if len(lines) > limit else []
    return "".join(f"\n  - {line}" for line in [*lines[:limit], *rest])
