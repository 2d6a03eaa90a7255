import dataclasses

import numpy as np
import pytest

from offlabel_core.reporting.rates import compute_rate


def test_compute_rate_100_of_400_matches_wilson_formula():
    z, n, p = 1.959964, 400, 0.25
    centre = (p + z**2 / (2 * n)) / (1 + z**2 / n)
    radius = z * np.sqrt(p * (1 - p) / n + z**2 / (4 * n**2)) / (1 + z**2 / n)
    expected = {"rate": p, "low": centre - radius, "high": centre + radius, "of": n}
    assert dataclasses.asdict(compute_rate(np.arange(n) < 100)) == pytest.approx(expected)
