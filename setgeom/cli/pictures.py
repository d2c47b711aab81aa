"""The file that `--plot` names."""

from pathlib import Path
from typing import Any

from setgeom.errors import InputError


def check(name: str | None) -> None:
    """Refuse a name that cannot be written, before any work is done."""
    if name is None:
        return
    path = Path(name)
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"--plot needs a name that ends in .png, .svg or .pdf, not {path.name!r}")
    if not path.parent.is_dir():
        raise InputError(f"--plot: there is no folder {str(path.parent)!r}")


def save(figure: Any, name: str) -> None:
    from matplotlib import pyplot

    pyplot.close(figure)  # which leaves it whole, and leaks nothing if the saving fails
    figure.savefig(name, dpi=200)
