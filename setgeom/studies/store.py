"""A study on disk: `study.json` says which it is, and `rows.parquet` holds its rows.

A run appends rows to `journal.jsonl` as they come, and folds them into `rows.parquet` when it ends.
Whole files are replaced atomically, so a kill can at worst cut the journal's last line short.
"""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from setgeom.errors import InputError
from setgeom.studies import grid
from setgeom.studies.measures import DETAILS
from setgeom.studies.plan import Row

if TYPE_CHECKING:
    import pandas as pd

FORMAT, VERSION = "setgeom study", 1
MANIFEST, ROWS, JOURNAL = "study.json", "rows.parquet", "journal.jsonl"
KEYS = ["grid_point", "replication", "method"]


def load_study(out: Any) -> "pd.DataFrame":
    """All the rows saved in a study's folder, whether its run has ended, was killed or goes on."""
    folder = _folder(out)
    study = _read_manifest(folder)
    if "parts" in study:
        raise InputError(f"{folder} holds an experiment, whose studies are in {study['parts']}")
    return Store(folder, study).table().drop(columns="grid_point")


class Store:
    """The rows of one study, in a folder that has been claimed for it. The `first` points lead."""

    def __init__(self, folder: Path, study: Mapping[str, Any], first: Iterable[str] = ()) -> None:
        self.folder, self.study, self.first = folder, study, first

    def table(self) -> "pd.DataFrame":
        rows = self.read()
        keys = dict.fromkeys([*self.first, *rows["grid_point"].unique()])
        points = {key: grid.from_key(key, self.study["grid"]) for key in keys}
        return arrange(rows, points, self.study)

    def read(self) -> "pd.DataFrame":
        """The complete replications, each once."""
        import pandas as pd

        # The journal comes first: a run that ends meanwhile moves its rows into the table.
        lines, table = [], self.folder / ROWS
        try:
            with suppress(FileNotFoundError):
                lines = (self.folder / JOURNAL).read_bytes().split(b"\n")[:-1]
            recent = tabulate([json.loads(line) for line in lines])
            rows = join([pd.read_parquet(table), recent]) if table.exists() else recent
            rows = rows.drop_duplicates(KEYS)
        except (OSError, KeyError, ValueError) as error:
            raise InputError(f"the study in {self.folder} cannot be read: {error}") from None
        sizes = rows.groupby(KEYS[:2])["method"].transform("size")
        return rows[sizes == len(self.study["methods"])]

    @contextmanager
    def recording(self) -> Iterator[Callable[[list[Row]], None]]:
        """Yield the function that saves rows."""
        self._fold()  # so that nothing is appended to a line that was cut short
        try:
            yield self._append
        finally:
            self._fold()

    def _append(self, rows: list[Row]) -> None:
        with open(self.folder / JOURNAL, "ab") as journal:
            journal.write("".join([json.dumps(row) + "\n" for row in rows]).encode())

    def _fold(self) -> None:
        if not (self.folder / JOURNAL).exists():
            return
        table = self.table()
        mixed = {name: "string" for name in self.study["grid"] if table[name].dtype == object}
        replace(self.folder / ROWS, table.astype(mixed).to_parquet(index=False))
        (self.folder / JOURNAL).unlink(missing_ok=True)


def claim(out: Any, study: Mapping[str, Any], files: Iterable[str] = (ROWS, JOURNAL)) -> Path:
    """Mark a folder as this study's, unless it is another's or already has any of `files`."""
    folder = _folder(out)
    if (folder / MANIFEST).exists():
        stored = _read_manifest(folder)
        if changed := [name for name, value in study.items() if stored.get(name) != value]:
            raise InputError(
                f"{folder} holds a different study (it differs in: {', '.join(changed)}); "
                "choose another folder"
            )
        return folder
    if taken := [name for name in files if (folder / name).exists()]:
        raise InputError(f"{folder} already holds {taken[0]} but no study; choose another folder")
    manifest = {"format": FORMAT, "version": VERSION, "study": study}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        replace(folder / MANIFEST, json.dumps(manifest, indent=2).encode() + b"\n")
    except OSError as error:
        raise InputError(f"a study cannot be saved in {folder}: {error.strerror}") from None
    return folder


def replace(path: Path, content: bytes) -> None:
    """Write a file so that a reader, or a crash, meets either all of it or what was there."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    with open(draft, "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def tabulate(rows: list[Row]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=KEYS)


def join(tables: list["pd.DataFrame"]) -> "pd.DataFrame":
    """Stack tables. Empty ones, and columns with no value, have no say in the types."""
    import pandas as pd

    filled = [table.dropna(axis=1, how="all") for table in tables if len(table)]
    return pd.concat(filled, ignore_index=True) if filled else tabulate([])


def arrange(
    rows: "pd.DataFrame", points: Mapping[str, grid.Point], study: Mapping[str, Any]
) -> "pd.DataFrame":
    """Give rows their grid columns, their types, and the order of `points` and of the methods."""
    import pandas as pd

    rows = rows.assign(
        grid_point=pd.Categorical(rows["grid_point"], list(points)),
        method=pd.Categorical(rows["method"], list(study["methods"])),
    ).sort_values(["grid_point", "method", "replication"], ignore_index=True)
    settings = pd.DataFrame(list(points.values()), range(len(points)), list(study["grid"]))
    table = settings.take(rows["grid_point"].cat.codes).reset_index(drop=True)
    columns = ["method", "replication"]
    for name in study["measures"]:
        columns += [name, *(name + ending for ending in DETAILS if name + ending in rows)]
    for name, values in rows.reindex(columns=[*columns, "error", "grid_point"]).items():
        table[name] = _typed(values)
    table.attrs["alpha"] = study["alpha"]
    return table


def _folder(out: Any) -> Path:
    if not isinstance(out, str | os.PathLike):
        raise InputError(f"out must be the path of a folder, not {out!r}")
    return Path(out)


def _typed(values: "pd.Series") -> "pd.Series":
    import pandas as pd

    kind = pd.api.types.infer_dtype(values)
    if kind == "boolean":
        return values.astype("boolean" if values.hasnans else bool)
    if kind in ("string", "categorical") or values.name == "error":
        return values.astype(pd.StringDtype(na_value=float("nan")))
    return values.astype(int if values.name == "replication" else float)


def _read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError):
        manifest = None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise InputError(f"{folder} holds no study: {MANIFEST} is missing, or is not setgeom's")
    if manifest.get("version") != VERSION:
        raise InputError(
            f"the study in {folder} has format version {manifest.get('version')}, and this "
            f"release reads version {VERSION}; upgrade setgeom"
        )
    return manifest["study"]
