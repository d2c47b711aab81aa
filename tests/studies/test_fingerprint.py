import itertools
import linecache
from functools import lru_cache, partial

import numpy as np
import pytest

import setgeom as sg
from setgeom.studies.fingerprint import fingerprint

CELLS = itertools.count()


def defined(source, **values):
    """The function `f`, as a notebook's cell would define it."""
    scope, name = {"__name__": "__main__", **values}, f"<cell {next(CELLS)}>"
    linecache.cache[name] = len(source), None, source.splitlines(True), name
    exec(compile(source, name, "exec"), scope)
    return scope["f"]


def enclosing(value):
    return lambda: value


MAKERS = {
    "constant": lambda k: defined(f"f = lambda x: x + {k}"),
    "operation": lambda k: defined(f"f = lambda x: x {'+-'[k - 1]} x"),
    "default": lambda k: defined(f"def f(x={k}): return x"),
    "global": lambda k: defined("f = lambda: [K for _ in 'ab']", K=k),
    "same line": lambda k: defined(f"f = [lambda: 1, lambda: 2][{k - 1}]"),
    "nested": lambda k: defined(f"f = (lambda a: lambda: a)({k})"),
    "decorated": lambda k: defined(f"@same\ndef f(): return {k}", same=lambda f: f),
    "no source": lambda k: eval(f"lambda: {k}"),
    "helper": lambda k: defined(f"def g(): return g() + {k}\ndef f(): return g()"),
    "class": lambda k: defined(f"class C:\n  def __call__(self): return {k}\nf = C()"),
    "cached": lambda k: lru_cache(enclosing(k)),
    "closure": enclosing,
    "partial": lambda k: partial(sg.spn, critical=k),
    "library": lambda k: [sg.sen, sg.spn][k - 1],
    "array": lambda k: np.where(np.arange(5000) == 2500, k, 0.0),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_equal_content_matches_and_other_content_does_not(make):
    assert fingerprint(make(1)) == fingerprint(make(1)) != fingerprint(make(2))


def test_comments_names_and_places_do_not_count():
    first = defined("def f(x):\n  return x + 1")
    second = defined('\n\ndef g(x):\n  "Add one."\n  # A comment.\n  return x+1\nf = g')
    assert fingerprint(first) == fingerprint(second)
    first, second = (defined(f"f, count = (lambda x: x), {count}") for count in (5, 8))
    assert fingerprint(first) == fingerprint(second)


def test_use_does_not_count():
    tally, log, count, region = {"calls": 0}, [], 0, sg.Box([0, 0], [1, 1]) & sg.Box([0, 0], [2, 1])

    def method():
        nonlocal count
        count += 1
        tally["calls"] += 1
        log.append(sg.diameter(region))

    before = fingerprint(method)
    method()
    assert fingerprint(method) == before
