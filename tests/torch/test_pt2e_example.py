"""`PT2EObserver` is not in `__all__`, so the test of the other docstrings does not reach it."""

import doctest

import pytest


def test_the_example_in_the_docstring():
    pytest.importorskip("torchao")
    from ogive.torch import pt2e_observer

    failed, attempted = doctest.testmod(pt2e_observer)
    assert attempted and not failed
