"""The allowance for rounding inside proofs, and the thresholds of decisions.

Numbers that tune a search are named beside its algorithm instead, and never enter a proof.
"""

from setgeom.arrays import EPSILON


def roundoff(terms: int) -> float:
    """The most that rounding moves a sum of `terms` products, as a share of Σ |product|.

    This is γ_n = nu / (1 - nu) of Higham's "Accuracy and Stability of Numerical Algorithms", which
    is below nε, as the unit roundoff u is ε / 2.
    """
    return terms * EPSILON


SINGLE = 2.0**-23
"""`EPSILON` for single precision."""
FEASIBLE = 1e-12
"""The violation that a witness may have, where inequalities are of order one."""
INSIDE = 1e-10
"""The excess that still counts as inside, for a set of order one."""
PRODUCT_NOISE = roundoff(8)
"""An entry of one product of matrices counts as zero within this share of its terms."""
FRAME_NOISE = roundoff(64)
"""The same, for numbers that have been through several changes of frame."""
CANCELLED = 1e-12
"""A sum that is this small a share of its terms counts as zero."""
ROUNDED = 1e-11
"""What a fit leaves of a quantity counts as zero below this share of it."""
STRICT = 1e-9
"""A quantity of order one counts as strictly positive from here on."""
OVERSHOOT = FEASIBLE**0.5
"""How far a witness may pass a bound, at order one: a quadratic can vanish to second order."""
COLLINEAR = 1e-13
"""A singular value that is this small a share of the largest counts as zero."""
