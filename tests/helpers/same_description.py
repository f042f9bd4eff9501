"""Checking that two descriptions agree."""

import pytest


def check_same_description(found, expected):
    """Means and deviations are added in another order."""

    def rounded(tree):
        if isinstance(tree, dict):
            return {
                k: pytest.approx(v) if k in ("mean", "std") else rounded(v) for k, v in tree.items()
            }
        return [rounded(each) for each in tree] if isinstance(tree, list) else tree

    assert found == rounded(expected)
