"""The errors that setgeom raises."""


class SetgeomError(Exception):
    """The root of every error that setgeom raises."""


class InputError(SetgeomError, ValueError):
    """An argument or a data set that cannot be used as given."""


class FitError(InputError):
    """Data on which a model has no estimate, as with separation or a search that diverges."""


class UndecidableError(SetgeomError):
    """A question that cannot be settled for this set, such as membership of a projection."""


NO_MEMBER = (
    "no member was found, though the set is not proved empty: give the LevelSet or the model a "
    "start inside it, or several starts, or else raise max_nodes"
)


class NoMemberError(UndecidableError):
    """A set that cannot be drawn, as no member was found and it is not proved empty."""


class ContradictionWarning(RuntimeWarning):
    """A member of a set broke a solver's bound, which was discarded. This is a bug to report."""
