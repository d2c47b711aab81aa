import numpy as np
import pytest
from scipy import stats

import setgeom as sg


@pytest.mark.parametrize(("d", "ratio", "pilot"), [(1, 1, 0.5), (2, 100, 0.5), (30, 2, 0.8)])
def test_the_limits_match_adaptive_quadrature(d, ratio, pilot):
    error = stats.chi(d, scale=((1 - pilot) / pilot) ** 0.5)
    universal = error.expect(lambda s: stats.norm.cdf(np.log(10) / (ratio * s) + s / 2))
    studentized = error.expect(lambda s: stats.norm.cdf(stats.norm.isf(0.1) + s / 2))
    found = sg.theory.universal_coverage(d, 0.1, ratio=ratio, pilot=pilot)
    assert found == pytest.approx(universal, abs=1e-5)
    assert found > sg.theory.universal_floor(0.1, ratio=ratio)
    found = sg.theory.studentized_coverage(d, 0.1, pilot=pilot)
    assert found == pytest.approx(studentized, abs=1e-5)


def test_the_limits_match_an_independent_simulation():
    assert sg.theory.universal_floor() == pytest.approx(0.9928, abs=5e-5)
    dims = [2, 5, 100]
    assert sg.theory.universal_coverage(dims) == pytest.approx([0.998, 0.996, 1], abs=0.002)
    assert sg.theory.studentized_coverage(dims) == pytest.approx([0.986, 0.995, 1], abs=0.002)
    assert sg.theory.universal_coverage(dims, ratio=100) == pytest.approx(
        [0.745, 0.848, 1], abs=0.01
    )


@pytest.mark.parametrize("options", [{"d": 0}, {"d": 2, "ratio": 0}, {"d": 2, "alpha": 1}])
def test_bad_arguments_are_refused(options):
    with pytest.raises(sg.InputError):
        sg.theory.universal_coverage(**options)
