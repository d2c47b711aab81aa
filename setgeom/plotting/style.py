"""What all pictures share: colours, dashes and the treatment of text."""

from typing import Any

from setgeom.results import Interval

PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
"""Okabe and Ito's colours for colour-blind readers, less the yellow, which is faint on white."""

_DASHES = ("-", (0, (5, 1.5)), (0, (1, 1.2)), (0, (6, 1.5, 1, 1.5)), (0, (2.5, 1.5)))


def stroke(index: int) -> dict[str, Any]:
    """The colour and dashes of a series. The dashes tell series apart in greyscale print."""
    return {"color": PALETTE[index % len(PALETTE)], "linestyle": _DASHES[index % len(_DASHES)]}


def plain(text: Any) -> str:
    r"""Escape text so that matplotlib prints it as it is, and never as mathematics.

    >>> print(plain("$ per $1,000"))
    \$ per \$1,000
    """
    return str(text).replace("$", r"\$")


def typeset(interval: Interval) -> str:
    """An interval with true minus and infinity signs."""
    return "empty" if interval.is_empty else str(interval).replace("-", "−").replace("inf", "∞")
