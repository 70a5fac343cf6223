import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def df():
    """Interleaved groups in time order, with gaps, ties and an index that repeats."""
    rng = np.random.default_rng(5)
    rows = 240
    with_gaps = np.where(rng.random(rows) < 0.3, np.nan, rng.normal(10, 3, rows))
    frame = pd.DataFrame(
        {
            "g": rng.choice(["a", "b", "a key over twelve bytes"], rows),
            "ts": pd.Timestamp("2025-03-01")
            + pd.to_timedelta(rng.integers(0, 9, rows).cumsum(), "s"),
            "x": with_gaps,
            "y": rng.normal(0, 1, rows),
            "tied": with_gaps.round(),
            "n": rng.integers(1, 6, rows),
            "flag": rng.random(rows) < 0.5,
        },
        index=rng.integers(0, 100, rows),
    )
    frame.iloc[[7, 90], 0] = "no values"
    frame.iloc[[7, 90], [2, 4]] = np.nan
    frame.iloc[100, 0] = "one row"
    return frame
