"""Matrix products in doubled precision, from ordinary ones that make no error."""

import numpy as np

from setgeom.arrays import Array, blocks

_MANTISSA = np.finfo(float).nmant + 1


def doubled_product(left: Array, right: Array) -> Array:
    """`left @ right`, however much its k terms cancel.

    Powers of two scale both factors to entries below one. Each is cut into multiples of 2⁻ᵇ,
    multiples of 2⁻²ᵇ and a rest, where k 2²ᵇ <= 2⁵³. The three leading products then are sums of
    whole numbers that fit a float, so they are exact. An entry errs by two roundings of itself, and
    by about k³ε² times the largest term in its column.
    """
    bits = (_MANTISSA - len(right).bit_length()) // 2
    sizes = _powers(left)
    right = right * sizes[:, None]
    scales = _powers(right)
    right /= scales
    top, middle, rest = _slices(right, bits)
    result = np.empty((len(left), len(scales)))
    for rows in blocks(len(left), len(right), budget=2**15):
        high, low, tail = _slices(left[rows] / sizes, bits)
        result[rows] = high @ top + (high @ middle + low @ top)
        result[rows] += high @ rest + low @ (middle + rest) + tail @ right
    return result * scales


def _powers(matrix: Array) -> Array:
    """A power of two above the entries of each column."""
    return np.ldexp(1.0, np.frexp(np.abs(matrix).max(axis=0, initial=0.0))[1])


def _slices(matrix: Array, bits: int) -> tuple[Array, Array, Array]:
    """Three matrices whose sum is exactly the given one."""
    high = np.rint(matrix * 2.0**bits) / 2.0**bits
    rest = matrix - high
    low = np.rint(rest * 4.0**bits) / 4.0**bits
    return high, low, rest - low
