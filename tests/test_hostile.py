"""Small, awkward problems through every set and measure.

Each must end in a true status or a SetgeomError. The long run is
`python -m tests.benchmarks.hostile`.
"""

import pytest

from tests.hostile import check


@pytest.mark.parametrize("seed", [*range(8), 16, 36, 382, 1436, 1730, 1955])
def test_hostile_problem(seed):
    assert check(seed) == []
