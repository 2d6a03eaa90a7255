"""The verdict that opens an audit report."""

from typing import NamedTuple

EXPOSED = "Exposed"
PARTLY_EXPOSED = "Partly exposed"
NO_EXPOSURE_FOUND = "No exposure found"
INCONCLUSIVE = "Inconclusive"


class Verdict(NamedTuple):
    """One of the four levels, and the sentences that give its evidence."""

    level: str
    lines: list[str]
