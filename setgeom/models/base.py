"""What every model supplies."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from setgeom.arrays import (
    Array,
    combine,
    lengths,
    nonzero,
)
from setgeom.models.fit import Fit
from setgeom.models.forms.curved import Aligned, CurvedFaces, ModelFaces
from setgeom.models.forms.losses import LossLevel, LossStatistic
from setgeom.models.units import Units
from setgeom.names import Names
from setgeom.solvers import differences
from setgeom.solvers.described import Described
from setgeom.solvers.frame import Frame
from setgeom.solvers.linalg import product

if TYPE_CHECKING:
    from setgeom.models.formula.template import Template


@dataclass(frozen=True, eq=False)
class Linearization:
    """The mean Jacobian J at a point, factored so that units and collinearity cost no digits.

    The frame is centred on the point, and is free in the directions that the data cannot tell
    apart. `slope` is J @ basis, and `dual.T @ slope` is the identity, so that the inverse of J
    (with spare instruments, the two-stage least squares map) is Q = basis @ dual.T. The columns
    of `idle` are the combinations of moments that are zero on these rows.
    """

    frame: Frame
    dual: Array
    slope: Array
    idle: Array = field(default_factory=lambda: np.empty((0, 0)))

    def orient(self, contrasts: Array) -> Array:
        """The columns a = Q'ξ, for the rows ξ of `contrasts`."""
        frame = self.frame
        columns = self.dual @ combine(contrasts, frame.basis).T
        # Pairing each free direction with an idle moment keeps the rank of Q where J loses it.
        if pairs := min(frame.free.shape[1], self.idle.shape[1]):
            drift = product(contrasts, frame.free[:, :pairs], frame.noise)
            columns += self.idle[:, :pairs] @ drift.T
        return columns


class Slopes(NamedTuple):
    """For pairs of a point θ and a column a: Σ a'ψ_i and Σ (a'ψ_i)², with their gradients in θ."""

    sums: Array
    squares: Array
    sum_gradients: Array
    square_gradients: Array


class Model(ABC):
    """A sample and the moments ψ whose mean is zero at the target θ. Half a model is a model."""

    names: Names
    units: Units
    template: "Template | None" = None
    """How a formula made the design, for a model that has one."""
    hidden: int = 0
    """How many of the last coefficients are fixed effects, which a fit does not show."""
    part: str = "the data"
    """What messages call these rows."""
    per_row: ClassVar[tuple[str, ...]]
    """The attributes that hold one entry for each row, or None."""
    shared: ClassVar[tuple[str, ...]] = ()
    """The other attributes that a half needs."""
    is_iterative: ClassVar[bool] = False
    """Whether the estimate takes a search, which may fail."""
    has_likelihood: ClassVar[bool] = False
    """Whether the moments are the gradient of `losses`."""
    has_variance: ClassVar[bool] = False
    """Whether that likelihood is a normal one, whose variance is no part of θ."""
    has_instruments: ClassVar[bool] = False

    @property
    def dim(self) -> int:
        return len(self.names)

    @property
    def hint(self) -> str:
        """What a message adds when the units are too few for the coefficients."""
        crossing = f"; {self.hidden} of those are fixed effects that cross the clusters"
        return crossing if self.hidden else self.units.hint

    @property
    @abstractmethod
    def arguments(self) -> tuple[Any, ...]:
        """The data as a user's own pilot estimator receives it."""

    @abstractmethod
    def row_moments(self, theta: Array) -> Array:
        """ψ for each row, before weights and clusters."""

    @abstractmethod
    def jacobian(self, theta: Array) -> Array:
        """The Jacobian of the mean of `moments`."""

    @abstractmethod
    def linearize(self, theta: Array) -> Linearization:
        """The factored Jacobian at a point."""

    @property
    @abstractmethod
    def solution(self) -> Linearization:
        """The linearization at the estimate, which is the centre of its frame."""

    @property
    def is_endogenous(self) -> bool:
        """Whether some regressor is not among the instruments."""
        return False

    @property
    def seeds(self) -> Array:
        """Where the fits from several starts ended, near which a set may have other parts."""
        return np.empty((0, self.dim))

    @property
    def is_binary(self) -> bool:
        """Whether the outcome is 0 or 1 in every row."""
        return False

    @property
    def is_rough(self) -> bool:
        """Whether the moments jump, as a quantile's do."""
        return False

    @property
    def blind_spots(self) -> Array:
        """Directions of θ, as columns, in which these rows show no variance to go by."""
        return np.empty((self.dim, 0))

    @property
    def rebased(self) -> "tuple[Model, Array] | None":
        """If nearly collinear columns cost the fit digits: a model of φ, and the T of θ = Tφ."""
        return None

    def moments(self, theta: Array) -> Array:
        """ψ for each unit."""
        return self.units.total(self.row_moments(theta))

    def scores(self, theta: Array, columns: Array) -> Array:
        """`moments(theta) @ columns`, as a new array."""
        return self.moments(theta) @ columns

    def score_lengths(self, theta: Array, columns: Array) -> Array:
        """The length of each column of `scores`."""
        return lengths(self.scores(theta, columns).T)

    def losses(self, points: Array) -> Array:
        """-log p of each row (columns) at each θ (rows), for a model that has a likelihood."""
        raise NotImplementedError

    # The inequalities of the confidence sets. These forms are searched; faster ones prove too.

    def faces(self, columns: Array, limit: Any, errors: Array | None = None) -> ModelFaces:
        """Each a'ψ̄ within `limit` standard errors: the given `errors`, or else its own at θ."""
        return CurvedFaces(self, columns, limit, errors)

    def aligned(self, pilot: Array, columns: Array, limit: float) -> Described:
        """With a = columns @ (θ - θ̃): a'ψ̄(θ) within `limit` of its standard errors at θ̃."""
        return Aligned(self, pilot, columns, limit)

    def loss_level(self, pivot: Array, slack: float) -> Described:
        """The θ whose total loss exceeds that at `pivot` by at most `slack`."""
        return LossLevel(self, pivot, slack)

    def loss_test(self, pilot: Array, limit: float, hessian: "Array | Model | None") -> Described:
        """The θ with mean λ + u'Hu / 2 <= limit · sd λ / √n, for u = θ - θ̃ and losses λ from θ̃.

        H is R'R for a matrix R, or the Jacobian of a model at θ̃, or absent.
        """
        return LossStatistic(self, pilot, limit, hessian)

    # What the searched forms evaluate.

    def require_defined(self, theta: Array) -> None:  # noqa: B027
        """Raise the error that says where a user's function fails at θ, if it does."""

    def is_past_edge(self, theta: Array) -> bool:
        """Whether θ is outside the domain of a user's function, and so cannot be the target."""
        return False

    def ends_at_edge(self, witness: Array) -> bool:
        """Whether the domain ends just beyond a witness. Any other NaN there is an error."""
        return False

    def tried_moments(self, theta: Array) -> Array:
        """`moments`, with NaN where they are undefined."""
        return self.moments(theta)

    def totals(self, points: Array, columns: Array) -> tuple[Array, Array]:
        """Σ a'ψ_i and Σ (a'ψ_i)² for every point (rows) and column a."""
        found = np.empty((2, len(points), columns.shape[1]))
        with np.errstate(all="ignore"):
            for index, point in enumerate(points):
                scores = self.tried_moments(point) @ columns
                found[:, index] = scores.sum(axis=0), np.vecdot(scores.T, scores.T)
        return found[0], found[1]

    def slopes(self, points: Array, columns: Array) -> Slopes:
        """Each point goes with its own column, or one point with them all."""
        moves = differences.FINE * self.moves
        inverse, found = np.linalg.inv(moves).T, []
        for point, chosen in zip(points, np.split(columns, len(points), axis=1), strict=True):

            def totals(theta: Array, chosen: Array = chosen) -> Array:
                return np.vstack(self.totals(theta[None], chosen))

            found.append((*totals(point), *differences.along(totals, point, moves) @ inverse))
        return Slopes(*map(np.concatenate, zip(*found, strict=True)))

    @cached_property
    def moves(self) -> Array:
        """Independent moves from the estimate, as rows, of about one standard error."""
        center = self.solution.frame.center
        sizes = nonzero(np.abs(self.moments(center)).mean(axis=0))
        return differences.spacing(self.tried_moments, center, np.eye(self.dim), sizes)

    @property
    def index_rows(self) -> Array | None:
        """The design, if θ acts through its rows alone and `limit_scores` is known."""
        return None

    def limit_scores(self, base: Array, ray: Array, columns: Array) -> tuple[Array, Array]:
        """The limit of `scores` along a ray, and which columns diverge."""
        raise NotImplementedError

    def take(self, index: Array, part: str) -> Self:
        """The same model on some of the rows in use."""
        half = object.__new__(type(self))
        vars(half).update({name: getattr(self, name) for name in ("names", *self.shared)})
        for name in self.per_row:
            values = getattr(self, name)
            setattr(half, name, None if values is None else values.take(index, axis=0))
        half.units, half.part = self.units.take(index), part
        return half

    def among(self, kept: Array, template: "Template | None" = None) -> Self:
        """Record that this model was built from the `kept` rows of a larger table, and how."""
        self.template = template
        given = np.zeros(len(kept), dtype=bool)
        given[kept] = self.units.kept
        self.units = replace(self.units, kept=given)
        return self

    def fit(
        self, pilot: Any = 0.5, rng: Any = 0, estimator: Callable[..., Any] | None = None
    ) -> "Fit":
        """Split the rows, or the clusters, into a pilot half and an evaluation half.

        `pilot` is the pilot half's share, or a boolean mask over the rows as given; 0 means no
        split. `rng` fixes the split and every later bootstrap. `estimator` replaces the pilot
        estimate. It is called on the pilot half's data alone, as `estimator(X, y)` for a
        regression, `estimator(X, y, instruments)` for IV and `estimator(data)` otherwise.
        """
        return Fit(self, pilot, rng, estimator)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.units.rows} rows, {self.dim} coefficients>"


def name_columns(names: Sequence[str]) -> str:
    """Columns as a message lists them."""
    more = f" and {len(names) - 6} more" if len(names) > 6 else ""
    return f"column{'s' * (len(names) > 1)} {', '.join(map(repr, names[:6]))}{more}"
