"""The commands and their options."""

import argparse
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from setgeom.errors import InputError
from setgeom.inference.catalogue import SETS
from setgeom.inference.recipe import METHODS
from setgeom.models.labels import TWO_WAY

_FORMULAS = """formulas:
  "y ~ a + b"                 an intercept is added; "- 1" removes it
  "log(y) ~ a*b + I(a**2)"    transforms, interactions and powers
  "y ~ a + C(code)"           numbers as categories; text needs no C()
  'y ~ `odd name`'            backticks quote a name; single quotes keep them from the shell
  "y ~ w + [x ~ z1 + z2]"     x is endogenous, with the instruments z1 and z2
"""
_NEEDS = {"beside": "plot", "time": "plot", "along": "plot", "omitted": "time"}


class _Once(argparse.Action):
    """Stores a value, where argparse would let a second one replace the first in silence."""

    def __call__(self, parser: Any, namespace: Any, value: Any, option: Any = None) -> None:
        given = vars(namespace).setdefault("given", set())
        if self.dest in given:
            parser.error(
                f"{option} can be given only once" + f"; {TWO_WAY}" * (self.dest == "clusters")
            )
        given.add(self.dest)
        setattr(namespace, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, **options)
        self.register("action", None, _Once)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


class _Version(argparse.Action):
    """Looks the version up only when it is asked for."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"setgeom {version('setgeom')}")
        parser.exit()


def parse(words: Sequence[str]) -> argparse.Namespace:
    joined: list[str] = []
    for word in words:  # an expression may start with a minus sign, and pass for an option
        if joined[-1:] in (["--contrast"], ["--value"]) and not word.startswith("--"):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    options = _parser(joined[:1] == ["study"]).parse_args(joined)
    for name, needed in _NEEDS.items():
        if vars(options).get(name) is not None and getattr(options, needed) is None:
            raise InputError(f"--{name} needs --{needed}")
    return options


def _parser(is_study: bool) -> argparse.ArgumentParser:
    top = _Parser(
        prog="setgeom",
        description="Honest confidence intervals and regions, with proved endpoints.",
        epilog='example:\n  setgeom intervals survey.csv "selfLR ~ age + educ + income"',
    )
    top.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = top.add_subparsers(title="commands", dest="command", required=True)

    def command(usage: str, summary: str, *groups: Any) -> Any:
        """Add a command with some shared groups of options, and return the adder of its own."""
        name, _, rest = usage.partition(" ")
        texts: Any = {"help": summary, "description": f"Print {summary}.", "epilog": _FORMULAS}
        sub = commands.add_parser(name, usage=f"%(prog)s {rest} [options]", **texts)
        for group in groups:
            group(sub)
        formats = "table", "csv", "json", "latex", "markdown"
        sub.add_argument("--format", choices=formats, default="table", help="default: table")
        return sub.add_argument

    table = _table, _method, _plot, _regression
    contrast = {"action": "append", "metavar": "EXPR"}
    contrast["help"] = 'such as "a - 2*b", "exp(a)" or "a / b"; may be repeated'

    summary = "an honest interval beside Wald's, for each coefficient or contrast"
    add = command("intervals FILE FORMULA", summary, *table)
    add("--contrast", **contrast)
    add("--beside", **_several("a method whose intervals are drawn too", METHODS))
    add("--time", metavar="TERM", help='draw an event study along the levels of a term, as "C(t)"')
    add("--omitted", type=float, metavar="T", help="its period at zero (default: the missing one)")

    summary = "the p-value of a test that one or more contrasts have given values"
    add = command("test FILE FORMULA --contrast EXPR", summary, _method, _regression)
    add("--contrast", required=True, **contrast)
    text = "the value tested: once for all contrasts, or once for each (default: 0)"
    add("--value", action="append", type=float, metavar="V", help=text)

    summary = "intervals, or a band, for the fitted mean at new rows"
    add = command("predict FILE FORMULA NEW", summary, *table)
    add("new", metavar="NEW", help="a file of new rows, which is read like FILE")
    add("--along", metavar="COLUMN", help="the axis of --plot (default: the one that varies)")

    summary = "an interval for each variable's average marginal effect"
    add = command("effects FILE FORMULA", summary, *table)
    add("--variable", action="append", metavar="COLUMN", help="may be repeated")

    summary = "the projections and sizes of joint confidence sets"
    add = command("region FILE FORMULA", summary, _plot, _regression)
    text = "a set (default: sen, spn and wald; with instruments, anderson_rubin and wald)"
    add("--set", **_several(text, [*SETS, "wald_ellipsoid"]))
    add("--orient", choices=("jacobian", "identity"), help="for sen, spn and gan")
    add("--coords", nargs="+", metavar="NAME", help="two or three coefficients to project and draw")

    summary = "the summary of a simulation study, and save its rows and figure"
    command("study NAME --out DIR", summary, *[_study] * is_study)
    return top


def _study(sub: argparse.ArgumentParser) -> None:
    """The experiments load pandas and matplotlib, so only their own command asks for these."""
    from setgeom.studies.experiments import EXPERIMENTS
    from setgeom.studies.measures import NAMED

    lines = [
        textwrap.fill(
            each.description, 80, initial_indent=f"  {name:20}", subsequent_indent=" " * 22
        )
        for name, each in EXPERIMENTS.items()
    ]
    add, sub.epilog = sub.add_argument, "\n".join(["experiments:", *lines])
    add("name", metavar="NAME", choices=EXPERIMENTS, help="one of the experiments below")
    add("--out", required=True, metavar="DIR", help="the folder for results; a rerun resumes")
    add("--quick", action="store_true", help="few replications, in about a minute")
    add("--jobs", type=int, default=1, metavar="N", help="workers; -1 for all cores (default: 1)")
    add("--method", **_several("a further set, or method of an interval", SETS | METHODS))
    add("--measure", **_several("a further measure", NAMED))
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def _several(what: str, names: Iterable[str]) -> dict[str, Any]:
    text = f"{what}: {', '.join(names)}; may be repeated"
    return {"action": "append", "type": _name, "choices": names, "metavar": "NAME", "help": text}


def _table(sub: argparse.ArgumentParser) -> None:
    sub.add_argument("--simultaneous", action="store_true", help="make all intervals hold together")
    sub.add_argument("--pvalues", action="store_true", help="add each p-value for the value 0")


def _method(sub: argparse.ArgumentParser) -> None:
    add = sub.add_argument_group("method").add_argument
    text = "default: leave_out; anderson_rubin with instruments; sen with --bounding or --splits"
    add("--method", type=_name, choices=METHODS, help=text)
    text = "for sen and spn: what bounds the other coefficients (default: ellipsoid)"
    add("--bounding", choices=("ellipsoid", "spn", "sen"), help=text)
    add("--splits", type=int, metavar="K", help="for sen and spn: merge K splits (default: 1)")
    add("--orient", choices=("jacobian", "identity"), help="for sen and spn (default: jacobian)")
    add("--correction", choices=("bias", "jackknife"), help="for --method wald")


def _plot(sub: argparse.ArgumentParser) -> None:
    text = "draw the result in a .png, .svg or .pdf file"
    sub.add_argument("--plot", type=_picture, metavar="OUT", help=text)


def _regression(sub: argparse.ArgumentParser) -> None:
    add = sub.add_argument
    add("file", metavar="FILE", help="a CSV, Excel, Parquet or Stata file; - is standard input")
    add("formula", metavar="FORMULA", help='such as "y ~ a + b"')
    add("--alpha", type=float, default=0.05, metavar="A", help="one less the level (default: 0.05)")
    add("--max-nodes", type=int, metavar="N", help="the work limit of each optimisation")

    add = sub.add_argument_group("model").add_argument
    families = "linear", "logistic", "probit", "poisson"
    add("--family", choices=families, default="linear", help="default: linear")
    add("--clusters", metavar="COLUMN", help="labels of rows that may depend on each other")
    add("--weights", metavar="COLUMN", help="weights of the rows")
    add("--absorb", action="append", metavar="COLUMN", help="fixed effects; may be repeated")
    add("--offset", metavar="EXPR", help='for a GLM, such as "log(exposure)"')
    add("--seed", type=int, default=0, metavar="S", help="fixes the split (default: 0)")
    text = "the pilot half's share; 0 for no split (default: 0.5)"
    add("--pilot", type=float, default=0.5, metavar="SHARE", help=text)

    add = sub.add_argument_group("reading the file").add_argument
    add("--sheet", metavar="NAME", help="the sheet, if an Excel workbook has several")
    add("--sep", type=_character, metavar="C", help="default: the header's comma, tab or semicolon")
    add("--decimal", type=_character, metavar="C", help="the decimal mark (default: .)")
    add("--thousands", type=_character, metavar="C", help="the mark between groups of digits")
    add("--skip-rows", type=int, metavar="N", help="the number of lines above the header")
    add("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--na", action="append", metavar="TEXT", help="a mark for missing; may be repeated")
    add("--no-labels", action="store_true", help="read Stata's labelled values as numbers")


def _picture(name: str) -> Path:
    """Refuse a name that cannot be written, before any work is done."""
    path = Path(name)
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise argparse.ArgumentTypeError(f"{path.name!r} must end in .png, .svg or .pdf")
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder {str(path.parent)!r}")
    return path


def _name(text: str) -> str:
    return text.lower().replace("-", "_")


def _character(text: str) -> str:
    character = {"tab": "\t", r"\t": "\t", "space": " "}.get(text, text)
    if len(character) != 1 or character.isalnum() or character in '\r\n"\\':
        raise argparse.ArgumentTypeError(f"expected one symbol, 'tab' or 'space', not {text!r}")
    return character
