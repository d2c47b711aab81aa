"""What intersections, preimages and unions all inherit from their parts."""

from setgeom.sets.hooks import Hooks


class Compound(Hooks):
    """A set whose membership is decided by asking its parts."""

    parts: tuple[Hooks, ...]

    @property
    def is_algebraic(self) -> bool:
        return all(part.is_algebraic for part in self.parts)

    @property
    def is_costly(self) -> bool:
        return any(part.is_costly for part in self.parts)
