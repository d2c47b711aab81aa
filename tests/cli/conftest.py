import json
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from setgeom.cli import main


def refuse_constant(name):
    raise AssertionError(f"{name} is not JSON")


class Shell:
    """Runs a command in this process, on a frame, on a file's bytes or on a path."""

    def __init__(self, folder, capsys):
        self.folder, self.capsys = folder, capsys

    def run(self, *arguments):
        status = main([str(self.path(argument)) for argument in arguments])
        out, err = self.capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    def path(self, data):
        if isinstance(data, pd.DataFrame):
            data = data.to_csv(index=False).encode()
        if not isinstance(data, bytes):
            return data
        (self.folder / "data.csv").write_bytes(data)
        return self.folder / "data.csv"

    def text(self, *arguments):
        result = self.run(*arguments)
        assert (result.status, result.err) == (0, "")
        return result.out

    def json(self, *arguments):
        result = self.run(*arguments, "--format", "json")
        assert result.status == 0, result.err
        return json.loads(result.out, parse_constant=refuse_constant)

    def intervals(self, *arguments):
        table = pd.DataFrame(self.json("intervals", *arguments)).set_index("name")
        numeric = ["estimate", "low", "high", "wald_low", "wald_high", "hausdorff"]
        return table.astype(dict.fromkeys(numeric, float))

    def error(self, *arguments):
        result = self.run(*arguments)
        assert (result.status, result.out) == (2, "")
        assert result.err.startswith("setgeom: error: ") and result.err.count("\n") == 1
        return result.err


@pytest.fixture
def shell(tmp_path, capsys):
    return Shell(tmp_path, capsys)


@pytest.fixture
def anes():
    return Path(__file__).parents[2] / "examples" / "data" / "anes96.csv"
