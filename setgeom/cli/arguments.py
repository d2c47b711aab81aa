"""The commands and their options."""

import argparse
import sys
import textwrap
from typing import Any, NoReturn

from setgeom.errors import InputError
from setgeom.inference.catalogue import SETS
from setgeom.inference.recipe import METHODS
from setgeom.models.labels import TWO_WAY
from setgeom.studies.experiments import EXPERIMENTS
from setgeom.studies.measures import NAMED

_FORMULAS = """formulas:
  "y ~ a + b"                 an intercept is added; "- 1" removes it
  "log(y) ~ a*b + I(a**2)"    transforms, interactions and powers
  "y ~ a + C(code)"           numbers as categories; text needs no C()
  'y ~ `odd name`'            backticks quote a name; single quotes keep them from the shell
  "y ~ w + [x ~ z1 + z2]"     x is endogenous, with the instruments z1 and z2
"""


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

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """An expression may start with a minus sign, which argparse would take for an option."""
        words: list[str] = []
        for word in sys.argv[1:] if args is None else args:
            if words[-1:] in (["--contrast"], ["--value"]) and not word.startswith("--"):
                words[-1] += f"={word}"
            else:
                words.append(word)
        return super().parse_known_args(words, namespace)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"setgeom {version('setgeom')}")
        parser.exit()


def parser() -> argparse.ArgumentParser:
    top = _Parser(
        prog="setgeom",
        description="Honest confidence intervals and regions, with proved endpoints.",
        epilog='example:\n  setgeom intervals survey.csv "selfLR ~ age + educ + income"',
    )
    top.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = top.add_subparsers(title="commands", dest="command", required=True)

    def command(name: str, usage: str, summary: str, epilog: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name,
            usage=f"%(prog)s {usage} [options]",
            help=summary,
            description=f"Print {summary}.",
            epilog=epilog,
        )

    summary = "an honest interval beside Wald's, for each coefficient or contrast"
    _intervals(command("intervals", "FILE FORMULA", summary, _FORMULAS))
    summary = "the p-value of a test that one or more contrasts have given values"
    _test(command("test", "FILE FORMULA --contrast EXPR", summary, _FORMULAS))
    summary = "intervals, or a band, for the fitted mean at new rows"
    _predict(command("predict", "FILE FORMULA NEW", summary, _FORMULAS))
    summary = "an interval for each variable's average marginal effect"
    _effects(command("effects", "FILE FORMULA", summary, _FORMULAS))
    summary = "the projections and sizes of joint confidence sets"
    _region(command("region", "FILE FORMULA", summary, _FORMULAS))
    summary = "the summary of a simulation study, and save its rows and figure"
    _study(command("study", "NAME --out DIR", summary, _experiments()))
    return top


def _experiments() -> str:
    lines = (
        textwrap.fill(
            entry.description, 80, initial_indent=f"  {name:<20}", subsequent_indent=" " * 22
        )
        for name, entry in EXPERIMENTS.items()
    )
    return "\n".join(["experiments:", *lines])


def _contrast(sub: argparse.ArgumentParser, required: bool = False) -> None:
    text = 'such as "a - 2*b", "exp(a)" or "a / b"; may be repeated'
    sub.add_argument("--contrast", action="append", required=required, metavar="EXPR", help=text)


def _together(sub: argparse.ArgumentParser) -> None:
    sub.add_argument("--simultaneous", action="store_true", help="make all intervals hold together")
    sub.add_argument("--pvalues", action="store_true", help="add each p-value for the value 0")


def _method(sub: argparse.ArgumentParser) -> None:
    add = sub.add_argument
    add(
        "--method",
        type=_name,
        choices=METHODS,
        help="default: leave_out; anderson_rubin with instruments; sen with --bounding or --splits",
    )
    add(
        "--bounding",
        choices=("ellipsoid", "spn", "sen"),
        help="for sen and spn: what bounds the other coefficients (default: ellipsoid)",
    )
    add("--splits", type=int, metavar="K", help="for sen and spn: merge K splits (default: 1)")
    add("--orient", choices=("jacobian", "identity"), help="for sen and spn (default: jacobian)")
    add("--correction", choices=("bias", "jackknife"), help="for --method wald")


def _test(sub: argparse.ArgumentParser) -> None:
    _contrast(sub, required=True)
    text = "the value tested: once for all contrasts, or once for each (default: 0)"
    sub.add_argument("--value", action="append", type=float, metavar="V", help=text)
    _method(sub)
    _regression(sub)


def _predict(sub: argparse.ArgumentParser) -> None:
    _together(sub)
    _method(sub)
    sub.add_argument("--plot", metavar="OUT", help="draw the band in a .png, .svg or .pdf file")
    sub.add_argument("--along", metavar="COLUMN", help="its axis (default: the one that varies)")
    _regression(sub)
    sub.add_argument("new", metavar="NEW", help="a file of new rows, which is read like FILE")


def _effects(sub: argparse.ArgumentParser) -> None:
    sub.add_argument("--variable", action="append", metavar="COLUMN", help="may be repeated")
    _together(sub)
    _method(sub)
    sub.add_argument(
        "--plot", metavar="OUT", help="draw the intervals in a .png, .svg or .pdf file"
    )
    _regression(sub)


def _intervals(sub: argparse.ArgumentParser) -> None:
    add = sub.add_argument
    _contrast(sub)
    _together(sub)
    _method(sub)
    add("--plot", metavar="OUT", help="draw the intervals in a .png, .svg or .pdf file")
    add(
        "--beside",
        action="append",
        type=_name,
        choices=METHODS,
        metavar="METHOD",
        help="draw this method's intervals too; may be repeated",
    )
    add("--time", metavar="TERM", help='draw an event study along the levels of a term, as "C(t)"')
    add("--omitted", type=float, metavar="T", help="its period at zero (default: the missing one)")
    _regression(sub)


def _region(sub: argparse.ArgumentParser) -> None:
    add, sets = sub.add_argument, [*SETS, "wald_ellipsoid"]
    add(
        "--set",
        action="append",
        type=_name,
        choices=sets,
        metavar="NAME",
        help=f"{', '.join(sets)}; may be repeated "
        "(default: sen, spn and wald; with instruments, anderson_rubin and wald)",
    )
    add("--orient", choices=("jacobian", "identity"), help="for sen, spn and gan")
    add("--coords", nargs="+", metavar="NAME", help="two or three coefficients to project and draw")
    add("--plot", metavar="OUT", help="draw the sets in a .png, .svg or .pdf file")
    _regression(sub)


def _study(sub: argparse.ArgumentParser) -> None:
    add = sub.add_argument
    add("name", metavar="NAME", choices=EXPERIMENTS, help="one of the experiments below")
    add("--out", required=True, metavar="DIR", help="the folder for results; a rerun resumes")
    add("--quick", action="store_true", help="few replications, in about a minute")
    add("--jobs", type=int, default=1, metavar="N", help="workers; -1 for all cores (default: 1)")
    add(
        "--method",
        action="append",
        type=_name,
        metavar="NAME",
        help="a further set, or method of an interval, to compare; may be repeated",
    )
    add(
        "--measure",
        action="append",
        type=_name,
        choices=NAMED,
        metavar="NAME",
        help=f"a further measure: {', '.join(NAMED)}; may be repeated",
    )
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    _format(sub)


def _regression(sub: argparse.ArgumentParser) -> None:
    add = sub.add_argument
    add("file", metavar="FILE", help="a CSV, Excel, Parquet or Stata file; - is standard input")
    add("formula", metavar="FORMULA", help='such as "y ~ a + b"')
    add("--alpha", type=float, default=0.05, metavar="A", help="one less the level (default: 0.05)")
    add("--max-nodes", type=int, metavar="N", help="the work limit of each optimisation")
    _format(sub)

    add = sub.add_argument_group("model").add_argument
    add(
        "--family",
        choices=("linear", "logistic", "probit", "poisson"),
        default="linear",
        help="default: linear",
    )
    add("--clusters", metavar="COLUMN", help="labels of rows that may depend on each other")
    add("--weights", metavar="COLUMN", help="weights of the rows")
    add("--absorb", action="append", metavar="COLUMN", help="fixed effects; may be repeated")
    add("--offset", metavar="EXPR", help='for a GLM, such as "log(exposure)"')
    add("--seed", type=int, default=0, metavar="S", help="fixes the split (default: 0)")
    add(
        "--pilot",
        type=float,
        default=0.5,
        metavar="SHARE",
        help="the pilot half's share; 0 for no split (default: 0.5)",
    )

    add = sub.add_argument_group("reading the file").add_argument
    add("--sheet", metavar="NAME", help="the sheet, if an Excel workbook has several")
    add("--sep", type=_character, metavar="C", help="default: the header's comma, tab or semicolon")
    add("--decimal", type=_character, metavar="C", help="the decimal mark (default: .)")
    add("--thousands", type=_character, metavar="C", help="the mark between groups of digits")
    add("--skip-rows", type=int, metavar="N", help="the number of lines above the header")
    add("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--na", action="append", metavar="TEXT", help="a mark for missing; may be repeated")
    add("--no-labels", action="store_true", help="read Stata's labelled values as numbers")


def _format(sub: argparse.ArgumentParser) -> None:
    formats = "table", "csv", "json", "latex", "markdown"
    sub.add_argument("--format", choices=formats, default="table", help="default: table")


def _name(text: str) -> str:
    return text.lower().replace("-", "_")


def _character(text: str) -> str:
    character = {"tab": "\t", r"\t": "\t", "space": " "}.get(text, text)
    if len(character) != 1 or character.isalnum() or character in '\r\n"\\':
        raise argparse.ArgumentTypeError(f"expected one symbol, 'tab' or 'space', not {text!r}")
    return character
