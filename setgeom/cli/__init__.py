"""The `setgeom` command."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from setgeom.cli.arguments import parse
from setgeom.cli.output import printable
from setgeom.errors import SetgeomError

__all__ = ["main"]

_OBJECTS_PER_COLLECTION = 200_000


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status: 0, or 2 for input that cannot be used."""
    if argv is None:  # the process is ours
        _collect_rarely()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        options = parse(sys.argv[1:] if argv is None else argv)
        import_module(f"setgeom.cli.{options.command}").run(options)  # only now is pandas loaded
        sys.stdout.flush()
    except SystemExit as stop:  # --help and --version
        return int(stop.code or 0)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes on exit
        return 141
    except KeyboardInterrupt:
        return 130
    except MemoryError:
        return _fail("out of memory; try fewer rows or columns")
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except SetgeomError as error:
        return _fail(str(error))
    return 0


def _collect_rarely() -> None:
    """Searching the imported libraries for garbage, again and again and at exit, finds none.

    On a small file those searches would take a third of the command's time.
    """
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)


def _fail(message: str) -> int:
    print(f"setgeom: error: {printable(message)}", file=sys.stderr)
    return 2
