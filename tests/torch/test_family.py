"""NumPy's other names, and the statistics by bin or group, on tensors."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ogive
from tests.helpers.family import family_calls

torch = pytest.importorskip("torch")


def test_tensors_give_tensors_with_the_results_of_arrays():
    expected = dict(family_calls(np.asarray))
    for label, found in family_calls(torch.from_numpy):
        assert_array_equal(found.numpy(), expected[label], label, strict=True)


def test_medians_and_percentiles_have_gradients():
    x = torch.tensor([4.0, 1, torch.nan, 9, 2], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.grad(ogive.nanmedian(x), x)[0].tolist() == [0.5, 0, 0, 0, 0.5]
    assert torch.autograd.grad(ogive.median(x[[0, 1, 3]]), x)[0].tolist() == [1, 0, 0, 0, 0]
    q = torch.tensor(40.0, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(ogive.percentile, (x[[0, 1, 3]], q))
