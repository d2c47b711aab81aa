"""What all pictures share: colours, dashes and the treatment of text."""

import re
from typing import Any

from setgeom.results import Interval

PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
"""Okabe and Ito's colours for colour-blind readers, less the yellow, which is faint on white."""

_DASHES = ("-", (0, (5, 1.5)), (0, (1, 1.2)), (0, (6, 1.5, 1, 1.5)), (0, (2.5, 1.5)))
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def stroke(index: int) -> dict[str, Any]:
    """The colour and dashes of a series. The dashes tell series apart in greyscale print."""
    return {"color": PALETTE[index % len(PALETTE)], "linestyle": _DASHES[index % len(_DASHES)]}


def plain(text: Any) -> str:
    r"""Escape text so that matplotlib prints it as it is, and never as mathematics.

    Control characters, which no font has and SVG forbids, are spelled out.

    >>> print(plain("$ per $1,000"))
    \$ per \$1,000
    """
    return _UNPRINTABLE.sub(lambda found: repr(found[0])[1:-1], str(text)).replace("$", r"\$")


def typeset(interval: Interval) -> str:
    """An interval with true minus and infinity signs."""
    return str(interval).replace("-", "−").replace("inf", "∞").replace("∅", "empty")
