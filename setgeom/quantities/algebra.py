"""Arithmetic on quantities, which keeps affine functions and their ratios recognisable."""

import numpy as np

from setgeom.quantities import maps
from setgeom.quantities.kinds import Affine, Mapped, Product, Quantity, Ratio, Sum, only_contrast


def constant(quantity: Quantity) -> float | None:
    return quantity.shift if isinstance(quantity, Affine) and not quantity.vector.any() else None


def _exponent(quantity: Quantity) -> Quantity | None:
    """The x of exp(x). A ratio of odds ratios is then a function of one contrast."""
    if isinstance(quantity, Mapped) and quantity.outer is maps.FUNCTIONS["exp"]:
        return quantity.inner
    return None


def scaled(quantity: Quantity, factor: float) -> Quantity:
    if isinstance(quantity, Affine):
        return Affine(factor * quantity.vector, factor * quantity.shift)
    if isinstance(quantity, Ratio):
        return divided(scaled(quantity.top, factor), quantity.bottom)
    if not factor or not np.isfinite(factor):
        raise ArithmeticError
    return Mapped(maps.line(factor, 0.0), quantity)


def added(left: Quantity, right: Quantity) -> Quantity:
    if isinstance(left, Affine) and isinstance(right, Affine):
        return Affine(left.vector + right.vector, left.shift + right.shift)
    for one, other in (left, right), (right, left):
        if (shift := constant(one)) is not None:
            return Mapped(maps.line(1.0, shift), other)
    match left, right:
        case Ratio() as left, Ratio() as right if np.array_equal(left.rows[1], right.rows[1]):
            return divided(added(left.top, right.top), left.bottom)
    return Sum(left, right)


def multiplied(left: Quantity, right: Quantity) -> Quantity:
    for one, other in (left, right), (right, left):
        if (factor := constant(one)) is not None:
            return scaled(other, factor)
        if isinstance(one, Ratio) and (factor := constant(one.top)) is not None:
            return divided(scaled(other, factor), one.bottom)
    if (first := _exponent(left)) is not None and (second := _exponent(right)) is not None:
        return applied(maps.FUNCTIONS["exp"], added(first, second))
    return Product(left, right)


def divided(top: Quantity, bottom: Quantity) -> Quantity:
    if (divisor := constant(bottom)) is not None:
        return scaled(top, 1 / divisor)
    if isinstance(bottom, Ratio) and constant(top) is not None:
        return multiplied(top, divided(bottom.bottom, bottom.top))
    if (exponent := _exponent(bottom)) is not None:
        return multiplied(top, Mapped(maps.FUNCTIONS["exp"], scaled(exponent, -1.0)))
    inverse = Mapped(maps.power(-1), bottom)
    if isinstance(top, Affine) and isinstance(bottom, Affine):
        return Ratio(top, inverse, top, bottom)
    return multiplied(top, inverse)


def raised(base: Quantity, exponent: Quantity) -> Quantity:
    if (number := constant(exponent)) is None:
        logarithm = applied(maps.FUNCTIONS["log"], base)
        return applied(maps.FUNCTIONS["exp"], multiplied(exponent, logarithm))
    if not number:
        raise ArithmeticError
    return base if number == 1 else applied(maps.power(number), base)


def applied(outer: maps.Map, inner: Quantity) -> Quantity:
    if isinstance(inner, Affine) and not inner.vector.any():
        if not np.isfinite(value := float(outer.value(inner.shift))):
            raise ArithmeticError
        return Affine(inner.vector, value)
    return Mapped(outer, inner)


def peeled(quantity: Quantity) -> tuple[Quantity, list[maps.Map]]:
    """The core of a quantity, and the functions of one number that follow it, in order.

    An affine core has no shift. A ratio in one contrast is such a core too, as
    (k·x + c) / x = k + c / x.
    """
    if isinstance(quantity, Mapped):
        core, chain = peeled(quantity.inner)
        return core, [*chain, quantity.outer]
    if isinstance(quantity, Affine) and quantity.shift:
        return Affine(quantity.vector), [maps.line(1.0, quantity.shift)]
    if isinstance(quantity, Ratio) and only_contrast(quantity.leaves) is not None:
        top, bottom = quantity.top, quantity.bottom
        place = np.abs(bottom.vector).argmax()
        factor = top.vector[place] / bottom.vector[place]
        if not (rest := top.shift - factor * bottom.shift):
            return Affine(0 * top.vector), [maps.line(1.0, factor)]
        core, chain = peeled(bottom)
        return core, [*chain, maps.power(-1), maps.line(rest, factor)]
    return quantity, []
