"""Compares today's JSON values with those that a release recorded."""

import math

# These are sums of floats, or follow from them, so the order of additions may change them.
ROUNDED = {
    "mean",
    "std",
    "sum",
    "cdf",
    "psi",
    "ks",
    "ks_bounds",
    "total_variation",
    "total_variation_bounds",
    "missing_change",
}
# What the release said where it had no commonest values, as for numbers.
NO_FIGURE = [("frequent", []), ("frequent_error", "nan")]


def differences(found, recorded, path="", rounded=False):
    """A line for each recorded value that `found` lacks or changes. Added keys are allowed."""
    if isinstance(recorded, dict) and isinstance(found, dict):
        for key, value in recorded.items():
            if (key, value) in NO_FIGURE:
                continue
            if key in found:
                yield from differences(
                    found[key], value, f"{path}/{key}", rounded or key in ROUNDED
                )
            else:
                yield f"{path}/{key} is gone"
    elif isinstance(recorded, list) and isinstance(found, list) and len(found) == len(recorded):
        for index, value in enumerate(recorded):
            yield from differences(found[index], value, f"{path}/{index}", rounded)
    elif not is_same(found, recorded, rounded):
        yield f"{path} is {found!r}, and was {recorded!r}"


def is_same(found, recorded, rounded):
    if rounded and isinstance(found, float) and isinstance(recorded, float):
        return math.isclose(found, recorded, rel_tol=1e-12)
    return found == recorded


def assert_same(found, recorded):
    faults = list(differences(found, recorded))
    assert not faults, "\n".join(faults[:20])
