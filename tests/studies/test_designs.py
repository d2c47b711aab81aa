import numpy as np
import pytest

import setgeom as sg
from tests.samples import design2

NAMES = ["gaussian", "laplace", "misspecified", "biased", "skewed", "heavy_tailed", "logistic"]


@pytest.mark.parametrize("name", NAMES)
def test_the_moments_have_mean_zero_at_the_truth(name):
    model, truth = getattr(sg.designs, name)(rng=0, n=100_000, d=3)
    moments = model.fit(pilot=0).moments(truth)
    assert moments.shape == (100_000, 3)
    assert np.abs(moments.mean(axis=0) / moments.std(axis=0)).max() < 4 / 100_000**0.5


def test_the_misspecified_design_is_the_paper_s():
    model, _ = sg.designs.misspecified(3, 50, 4)
    for ours, expected in zip(model.arguments, design2(50, 4, seed=3), strict=True):
        np.testing.assert_allclose(ours, expected)
