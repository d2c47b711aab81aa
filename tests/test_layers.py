"""The shape of the package: which way imports point, and what importing it costs."""

import ast
import subprocess
import sys
from pathlib import Path

import setgeom

PACKAGE = Path(setgeom.__file__).parent
LAYERS = [
    {"errors", "arrays", "names", "results", "progress", "memo"},
    {"solvers"},
    {"quantities"},
    {"sets"},
    {"measures"},
    {"models"},
    {"inference"},
    {"plotting", "tables"},
    {"studies"},
    {"cli", "__main__", "__init__"},
]
HEIGHT = {name: height for height, layer in enumerate(LAYERS) for name in layer}


def imports():
    """Every (importing file, its layer, imported layer) within the package."""
    for path in PACKAGE.rglob("*.py"):
        place = path.relative_to(PACKAGE)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{place} has a relative import"
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for alias in node.names:
                    top, *rest = f"{prefix}{alias.name}".split(".")
                    if top == "setgeom":
                        target = rest[0] if rest and rest[0] in HEIGHT else "__init__"
                        yield place.as_posix(), place.parts[0].removesuffix(".py"), target


def test_imports_point_down_but_for_the_notebook_picture():
    upward = {(path, target) for path, layer, target in imports() if HEIGHT[target] > HEIGHT[layer]}
    assert upward == {("sets/base.py", "plotting")}


def test_models_know_nothing_of_sets():
    assert not {target for _, layer, target in imports() if layer == "models"} & {
        "sets",
        "measures",
    }


def test_inference_builds_sets_and_imports_no_algorithm():
    types = {"bounds", "frame", "resizing", "linalg", "tolerance", "objective", "bodies", "grading"}
    for path in (PACKAGE / "inference").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("setgeom.solvers"):
                for alias in node.names:
                    parts = {*node.module.split(".")[2:], alias.name}
                    assert parts & (types | {"form", "table"}), f"{path.name} imports {alias.name}"


def test_importing_loads_no_heavy_library():
    script = "import sys, setgeom; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    heavy = {"cvxpy", "matplotlib", "pandas", "shapely", "formulaic", "joblib", "scipy.optimize"}
    assert not heavy & set(loaded.stdout.split())
