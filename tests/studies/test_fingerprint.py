import threading
from dataclasses import dataclass
from functools import lru_cache, partial
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import setgeom as sg
from setgeom.studies.fingerprint import fingerprint


def defined(source, **values):
    """The function `f`, as a script would define it."""
    scope = {"__name__": "__main__", **values}
    exec(source, scope)
    return scope["f"]


def helpers(value):
    module = ModuleType("helpers")
    vars(module).update(__file__="helpers.py", g=defined(f"f = lambda: {value}"))
    return module


def enclosing(value):
    return lambda: value


@dataclass
class Method:
    level: int

    def __call__(self, fit, alpha):
        return sg.spn(fit, self.level)


MAKERS = {
    "constant": lambda k: defined(f"f = lambda x: x + {k}"),
    "operation": lambda k: defined(f"f = lambda x: x {'+-'[k - 1]} x"),
    "default": lambda k: defined(f"def f(x={k}): return x"),
    "global": lambda k: defined("f = lambda: [K for _ in 'ab']", K=k),
    "settings": lambda k: defined("f = lambda: K['sigma']", K={"sigma": k}),
    "helper": lambda k: defined(f"def g(): return g() + {k}\ndef f(): return g()"),
    "module": lambda k: defined("f = lambda: helpers.g()", helpers=helpers(k)),
    "class": lambda k: defined(f"class C:\n  def __call__(self): return {k}\nf = C()"),
    "cached": lambda k: lru_cache(enclosing(k)),
    "closure": enclosing,
    "partial": lambda k: partial(sg.spn, critical=k),
    "library": lambda k: [sg.sen, sg.spn][k - 1],
    "object": Method,
    "bound method": lambda k: Method(k).__call__,
    "array": lambda k: enclosing(np.where(np.arange(5000) == 2500, k, 0.0)),
    "table": lambda k: enclosing(pd.DataFrame({"a": [1, k], "b": ["x", "y"]})),
    "distribution": lambda k: enclosing(stats.t(k)),
    "set": lambda k: partial(sg.interval, within=sg.Ellipsoid([0], [[k]])),
    "quadric": lambda k: enclosing(sg.Quadric([[1]], [0], -k)),
    "lock": lambda k: enclosing([threading.Lock(), k]),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_equal_content_matches_and_other_content_does_not(make):
    assert fingerprint(make(1)) == fingerprint(make(1)) != fingerprint(make(2))


def test_comments_names_and_places_do_not_count():
    first = defined("def f(x):\n  return x + 1")
    second = defined('\n\ndef g(x):\n  "Add one."\n  # A comment.\n  return x+1\nf = g')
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
