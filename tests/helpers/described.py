"""Checking a description against NumPy."""

import numpy as np
import pytest

from tests.helpers.oracles import true_rank_error


def assert_describes(description, frame):
    """Compare with pandas."""
    assert (description.rows, list(description)) == (len(frame), list(frame))
    for name, plain in zip(frame, description.to_dict()["columns"], strict=True):
        column, values = description[name], frame[name].dropna().to_numpy()
        assert (column.count, column.missing) == (values.size, len(frame) - values.size)
        if values.dtype.kind in "if":
            assert (column.min, column.max) == (values.min(), values.max())
            assert column.mean == pytest.approx(values.mean(), rel=1e-12)
            assert column.std == pytest.approx(values.std(ddof=1), rel=1e-12)
            assert true_rank_error(column.sketch, values) <= column.rank_error + 1e-15 <= 0.001
            histogram = plain["histogram"]
            assert histogram["counts"] == np.histogram(values, histogram["edges"])[0].tolist()
