"""`setgeom region`."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import setgeom as sg
from setgeom import names as naming
from setgeom.cli import output
from setgeom.cli.data import fit_file
from setgeom.cli.output import Record
from setgeom.errors import InputError
from setgeom.inference.catalogue import SETS, UNSPLIT
from setgeom.inference.nuisance import Shadow
from setgeom.measures.common import infinite
from setgeom.measures.project import HULL
from setgeom.models.fit import Fit
from setgeom.progress import progress
from setgeom.results import Interval
from setgeom.sets.base import Set
from setgeom.tables.layout import Layout, Row, numbers

_ORIENTED = ("sen", "spn", "gan")
_MEASURES = {
    "diameter": "diameter",
    "effective_width": "effective width",
    "hausdorff": "Hausdorff distance to Wald",
}
_MOST_PAIRED = 6
_UNMEASURED = "Other sizes are left out, as each point takes a search over the fixed effects."
_CENTRE = "Centring the regressors, as in center(x), may make this set bounded."


def run(options: Namespace) -> None:
    if options.coords and len(options.coords) not in (2, 3):
        raise InputError(f"--coords takes two or three names, not {len(options.coords)}")
    fit, notes = fit_file(options)
    honest = ["anderson_rubin"] if isinstance(fit.model, sg.IV) else ["sen", "spn"]
    chosen = options.set or [*honest, "wald"]
    if options.orient and not set(chosen) & set(_ORIENTED):
        raise InputError(f"--orient belongs to the sets {', '.join(_ORIENTED)}")
    sets = {name: _build(name, fit, options) for name in chosen}
    coords = options.coords and _coordinates(options.coords, sets)
    if options.plot is not None:
        _draw(fit, sets, coords, options.plot)
    wald = sg.wald(fit, options.alpha)
    with progress(None, len(sets) * (1 + len(_MEASURES)), "measures") as bar:
        records = [_record(name, s, wald, coords, options, bar) for name, s in sets.items()]
    title = f"{100 * (1 - options.alpha):.6g}% joint confidence sets"
    sampled = any(
        record.get("effective_width", {}).get("status") == "sampled" for record in records
    )
    sample = fit.describe(not set(chosen) <= {*UNSPLIT, "wald_ellipsoid"}, seed=sampled)
    layout = Layout(list(map(_block, records)), "<>>><")
    if options.format == "csv":
        records = [row for record in records for row in _flat(record)]
    output.report([title, sample, *notes], records, options.format, layout)


def _build(name: str, fit: Fit, options: Namespace) -> Set:
    if name == "wald_ellipsoid":
        region = sg.wald(fit, options.alpha, kind="ellipsoid")
        label = str(region.label).replace("Wald", "Wald ellipsoid")
        return region.labelled(label, region.alpha, region.notes)
    oriented = {"orient": options.orient} if options.orient and name in _ORIENTED else {}
    return SETS[name](fit, options.alpha, **oriented)


def _coordinates(given: list[str], sets: dict[str, Set]) -> list[str]:
    """The names in `--coords`, which every set must have. Backticks are allowed, not needed."""
    for region in sets.values():
        names = region.names or ()
        coords = [name if name in names else name.strip("`") for name in given]
        try:
            naming.coordinates(coords, names, region.dim)
        except InputError as error:
            raise InputError(f"--coords, for the {region.label} set: {error}") from None
    return coords


def _record(
    name: str, region: Set, wald: Set, coords: list[str] | None, options: Namespace, bar: Any
) -> Record:
    limit, names = {"max_nodes": options.max_nodes}, region.names or ()
    shown = coords or names
    axes = np.eye(region.dim)[naming.coordinates(shown, names, region.dim)]
    if names != wald.names:  # Anderson–Rubin covers the endogenous coefficients alone
        wald = sg.marginal(wald, names)
    projections = sg.project(region, axes, **limit)
    bar.update()
    measures = {
        "diameter": lambda: sg.diameter(region, **limit),
        "effective_width": lambda: sg.effective_width(region, rng=options.seed),
        "hausdorff": lambda: sg.hausdorff(region, wald, **limit),
    }
    notes = list(region.notes)
    # A projection that is proved infinite settles two measures, whose searches are slow in a GLM.
    if any(found.inner[0] == -np.inf or found.inner[1] == np.inf for found in projections):
        measures["diameter"] = infinite
        notes += [_CENTRE] if name == "sen" and options.family == "linear" and not notes else []
        if sg.diameter(wald, np.inf).upper < np.inf:
            measures["hausdorff"] = infinite
    if isinstance(region, Shadow) and not region.is_convex:
        bar.update(len(measures) - 1)  # only the diameter needs no test of membership
        measures, notes = {"diameter": measures["diameter"]}, [*notes, _UNMEASURED]
    record: Record = {
        "set": name,
        "label": region.label,
        "notes": notes,
        "projections": list(map(_projection, shown, projections)),
    }
    for key, measure in measures.items():
        size = measure()
        record[key] = {part: float(getattr(size, part)) for part in ("value", "lower", "upper")}
        record[key]["status"] = size.status
        bar.update()
    return record


def _projection(name: str, found: Interval) -> Record:
    gaps: Record = {"pieces": found.pieces} if found.pieces[1:] else {}
    gaps |= {"is_hull": True} if found.is_hull else {}
    return {"name": name, "low": found.low, "high": found.high, "status": found.status, **gaps}


def _flat(record: Record) -> Iterator[Record]:
    """One row for each measure and for each piece of each projection."""
    keys = "set", "quantity", "name", "value", "low", "high", "status"
    rows = [
        ("projection", found["name"], None, *piece, found["status"])
        for found in record["projections"]
        for piece in found.get("pieces", [(found["low"], found["high"])])
    ]
    rows += [(key, None, *record[key].values()) for key in _MEASURES if key in record]
    return (dict(zip(keys, (record["set"], *row), strict=True)) for row in rows)


def _block(record: Record) -> list[Row]:
    rows = [Row([record["label"], "value", "low", "high", "status"], record["notes"])]
    for found in record["projections"]:
        ends = found["low"], found["high"]
        shown = numbers(ends, ends) if ends[0] <= ends[1] else ["empty", "empty"]
        gaps = [f"in pieces: {Interval.union(found['pieces'])}"] if "pieces" in found else []
        gaps += [HULL] * ("is_hull" in found)
        rows.append(Row([f"  {found['name']}", "", *shown, found["status"]], gaps))
    for key in filter(record.__contains__, _MEASURES):
        *values, status = record[key].values()
        value, *bounds = numbers(values, *[values[1:]] * (status != "exact"))
        bounds = ["", ""] if status == "exact" else bounds
        rows.append(Row([f"  {_MEASURES[key]}", value, *bounds, status]))
    return rows


def _draw(fit: Fit, sets: dict[str, Set], coords: list[str] | None, path: Path) -> None:
    shared = min((region.names or () for region in sets.values()), key=len)
    count = len(coords or shared)
    if not 2 <= count <= _MOST_PAIRED:
        hint = "; choose two with --coords A B" if count > 2 else ""
        raise InputError(f"--plot draws 2 to {_MOST_PAIRED} coefficients, not {count}{hint}")
    regions = [s if s.names == shared else sg.marginal(s, shared) for s in sets.values()]
    estimate = fit.estimate[naming.coordinates(shared, fit.names, len(fit.names))]
    if count == 2 or coords:
        figure: Any = sg.plot(regions, coords, estimate=estimate).figure
    else:
        figure = sg.plot_pairs(regions, estimate=estimate)
    output.save(figure, path)
