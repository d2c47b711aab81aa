"""A study on disk: `study.json` says which it is, and `rows.parquet` holds its rows.

A run appends rows to `journal.jsonl` as they come, and folds them into `rows.parquet` when it ends.
Whole files are replaced atomically, so a kill can at worst cut the journal's last line short.
Only the process that holds the folder's lock writes to it.
"""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from setgeom.errors import InputError
from setgeom.studies import grid
from setgeom.studies.measures import DETAILS
from setgeom.studies.plan import Row

FORMAT, VERSION = "setgeom study", 2
MANIFEST, ROWS, JOURNAL, LOCK = "study.json", "rows.parquet", "journal.jsonl", ".lock"
KEYS = ["grid_point", "replication", "method"]
key_of = itemgetter(*KEYS)
INTERNAL = ["grid_point", "_probe"]
"""The columns that are stored and not shown."""
GROWING = ("methods", "measures")


def load_study(out: Any) -> pd.DataFrame:
    """All the rows saved in a study's folder, whether its run has ended, was killed or goes on."""
    folder = _folder(out)
    study = _read_manifest(folder)["study"]
    if "parts" in study:
        raise InputError(f"{folder} holds an experiment, whose studies are in {study['parts']}")
    store = Store(folder, study)
    rows = store.read()
    return arrange(rows, store.points(rows), study).drop(columns=INTERNAL)


@dataclass(frozen=True)
class Store:
    """The rows of one study in its folder. The `first` points lead the table."""

    folder: Path
    study: Mapping[str, Any]
    first: Iterable[str] = ()

    def points(self, rows: pd.DataFrame) -> dict[str, grid.Point]:
        keys = dict.fromkeys([*self.first, *rows["grid_point"].unique()])
        return {key: grid.from_key(key, self.study["grid"]) for key in keys}

    def read(self) -> pd.DataFrame:
        """The last version of each row, in the replications that have every founding method."""
        # The journal comes first: a run that ends meanwhile moves its rows into the table.
        table = self.folder / ROWS
        try:
            recent = tabulate(_read_journal(self.folder / JOURNAL))
            rows = join([pd.read_parquet(table), recent]) if table.exists() else recent
            rows = rows.drop_duplicates(KEYS, keep="last")
        except (OSError, KeyError, ValueError) as error:
            raise InputError(f"the study in {self.folder} cannot be read: {error}") from None
        needed = founding(self.study, "methods")
        sizes = rows["method"].isin(needed).groupby([rows[key] for key in KEYS[:2]])
        return rows[sizes.transform("sum") == len(needed)]

    def write(self, rows: pd.DataFrame) -> None:
        """Replace the table by these rows, which include the journal's."""
        table = arrange(rows, self.points(rows), self.study)
        mixed = {name: "string" for name in self.study["grid"] if table[name].dtype == object}
        replace(self.folder / ROWS, table.astype(mixed).to_parquet(index=False))
        (self.folder / JOURNAL).unlink(missing_ok=True)

    def append(self, rows: list[Row]) -> None:
        with open(self.folder / JOURNAL, "ab") as journal:
            journal.write("".join([json.dumps(row) + "\n" for row in rows]).encode())

    def fold(self) -> None:
        """Move the journal's rows into the table."""
        if (self.folder / JOURNAL).exists():
            self.write(self.read())

    def describe(self) -> None:
        """Record which study the folder holds, in today's format."""
        manifest = {"format": FORMAT, "version": VERSION, "study": self.study}
        replace(self.folder / MANIFEST, json.dumps(manifest, indent=2).encode() + b"\n")

    def different(self, reason: str) -> InputError:
        return InputError(
            f"{self.folder} holds a different study ({reason}); choose another folder"
        )

    @property
    def version(self) -> int:
        return _read_manifest(self.folder)["version"]

    def doubted(self) -> list[str]:
        """The stored measures that may have changed in a way that their digests miss."""
        stored = _read_manifest(self.folder)["study"]
        known = stored.get("variables", stored["measures"])  # version 1 has only the second
        return [name for name, then in known.items() if self.study["variables"][name] != then]


@contextmanager
def claim(
    out: Any, study: Mapping[str, Any], files: Iterable[str], first: Iterable[str] = ()
) -> Iterator[Store]:
    """Lock a folder for this study, unless it is another's or already has any of `files`."""
    folder = _folder(out)
    store, taken = Store(folder, study, first), [name for name in files if (folder / name).exists()]
    if (folder / MANIFEST).exists():
        _read_manifest(folder)  # a stranger's folder gets no lock file
    elif taken:
        raise InputError(f"{folder} already holds {taken[0]} but no study; choose another folder")
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder / LOCK, timeout=0))
            if not (folder / MANIFEST).exists():
                store.describe()
        except Timeout:
            raise InputError(
                f"another run is writing to {folder}; wait for it to end, or choose another folder"
            ) from None
        except OSError as error:
            raise InputError(f"a study cannot be saved in {folder}: {error.strerror}") from None
        manifest = _read_manifest(folder)
        if reason := _difference(manifest["study"], study, manifest["version"]):
            raise store.different(reason)
        yield Store(folder, _grown(manifest["study"], study), first)


def _difference(stored: Mapping[str, Any], study: Mapping[str, Any], version: int) -> str:
    """Why a study does not continue the stored one, or "". It may add methods and measures."""
    if version == 1:  # whose digests can be compared only for installed functions
        stored, study = _outline(stored), _outline(study)
    changed = [k for k in study if k not in (*GROWING, "variables") and stored.get(k) != study[k]]
    for part in GROWING if stored.keys() & study.keys() >= {*GROWING} else ():
        if lacking := [name for name in founding(stored, part) if name not in study[part]]:
            changed.append(f"{part}, which must include {', '.join(map(repr, lacking))}")
        elif other := [
            name for name, now in study[part].items() if stored[part].get(name, now) != now
        ]:
            changed.append(f"{part}, as {other[0]!r} has changed")
    return f"it differs in: {'; '.join(changed)}" if changed else ""


def founding(study: Mapping[str, Any], part: str) -> list[str]:
    """The methods, or the measures, that a study began with."""
    return [name for name in study[part] if name not in study.get("gained", {}).get(part, ())]


def _grown(stored: Mapping[str, Any], study: Mapping[str, Any]) -> Mapping[str, Any]:
    """The description of both studies together."""
    if "methods" not in study:
        return study
    whole = {part: stored.get(part, {}) | study[part] for part in (*GROWING, "variables")}
    gained = {p: [name for name in whole[p] if name not in founding(stored, p)] for p in GROWING}
    return {**study, **whole, "gained": gained}


def _outline(study: Mapping[str, Any]) -> dict[str, Any]:
    """A study's description without its digests."""
    names = {part: dict.fromkeys(study[part]) for part in GROWING if part in study}
    blanks = {part: "digest" for part, value in study.items() if isinstance(value, str)}
    return {**study, **names, **blanks, "design": None, "experiment": study.get("experiment")}


def replace(path: Path, content: bytes) -> None:
    """Write a file so that a reader, or a crash, meets either all of it or what was there."""
    draft = path.with_name(f".{path.name}.tmp")
    with open(draft, "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def present(row: Row) -> Row:
    """A row of a table, without its missing cells."""
    return {name: value for name, value in row.items() if pd.notna(value)}


def tabulate(rows: list[Row]) -> pd.DataFrame:
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=KEYS)


def join(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Stack tables. Empty ones, and columns with no value, have no say in the types."""
    filled = [table.dropna(axis=1, how="all") for table in tables if len(table)]
    return pd.concat(filled, ignore_index=True) if filled else tabulate([])


def arrange(
    rows: pd.DataFrame, points: Mapping[str, grid.Point], study: Mapping[str, Any]
) -> pd.DataFrame:
    """Give rows their grid columns, their types, and the order of `points` and of the methods."""
    rows = rows.assign(
        grid_point=pd.Categorical(rows["grid_point"], list(points)),
        method=pd.Categorical(rows["method"], list(study["methods"])),
    ).sort_values(["grid_point", "method", "replication"], ignore_index=True)
    settings = pd.DataFrame(list(points.values()), range(len(points)), list(study["grid"]))
    table = settings.take(rows["grid_point"].cat.codes).reset_index(drop=True)
    columns = ["method", "replication"]
    for name in study["measures"]:
        columns += [name, *(name + ending for ending in DETAILS if name + ending in rows)]
    for name, values in rows.reindex(columns=[*columns, "error", *INTERNAL]).items():
        table[name] = _typed(values)
    table.attrs["alpha"] = study["alpha"]
    return table


def _folder(out: Any) -> Path:
    if not isinstance(out, str | os.PathLike):
        raise InputError(f"out must be the path of a folder, not {out!r}")
    return Path(out)


def _typed(values: pd.Series) -> pd.Series:
    kind = pd.api.types.infer_dtype(values)
    if kind == "boolean":
        return values.astype("boolean" if values.hasnans else bool)
    if kind in ("string", "categorical") or values.name in ("error", "_probe"):
        return values.astype(pd.StringDtype(na_value=float("nan")))
    return values.astype(int if values.name == "replication" else float)


def _read_journal(path: Path) -> list[Row]:
    """The rows of a journal, less a last line that a kill cut short."""
    try:
        lines = path.read_bytes().rstrip().splitlines()
    except FileNotFoundError:
        return []
    rows = []
    for number, line in enumerate(lines, 1):
        row = None
        with suppress(ValueError):
            row = json.loads(line)
        if isinstance(row, dict) and all(key in row for key in KEYS):
            rows.append(row)
        elif line.strip() and number < len(lines):
            raise ValueError(f"line {number} of {path.name} is not a row; mend or delete that line")
    return rows


def _read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError):
        manifest = None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise InputError(f"{folder} holds no study: {MANIFEST} is missing, or is not setgeom's")
    if manifest.get("version") not in range(1, VERSION + 1):
        raise InputError(
            f"the study in {folder} has format version {manifest.get('version')}, and this "
            f"release reads versions up to {VERSION}; upgrade setgeom"
        )
    return manifest
