"""The sketch's bound and size after 10,000 different sketches are merged, in a chain and a tree."""

import numpy as np

import ogive
from benchmarks import harness

PARTS, PART_SIZE = 10_000, 50_000


def part(index: int, disjoint: bool, weighted: bool) -> tuple[np.ndarray, np.ndarray | None]:
    rng = np.random.default_rng(index)
    if disjoint:
        values = index + rng.random(PART_SIZE)
    else:
        values = rng.normal(rng.normal(), rng.uniform(0.5, 2), PART_SIZE)
    return values, 10 ** rng.uniform(-6, 6, PART_SIZE) if weighted else None


def merge_all(disjoint: bool, weighted: bool) -> dict[str, tuple[ogive.QuantileSketch, int]]:
    """Each way of merging, with the most bytes that any sketch on the way saved to."""
    chain, levels = ogive.QuantileSketch(), []
    largest = {"chain": 0, "tree": 0}
    for index in range(PARTS):
        sketch, height = ogive.QuantileSketch().update(*part(index, disjoint, weighted)), 0
        largest["chain"] = max(largest["chain"], len(chain.merge(sketch).to_bytes()))
        while levels and (levels[-1][1] == height or index == PARTS - 1):
            sketch, height = levels.pop()[0] + sketch, height + 1
            largest["tree"] = max(largest["tree"], len(sketch.to_bytes()))
        levels.append((sketch, height))
    return {"chain": (chain, largest["chain"]), "tree": (levels[0][0], largest["tree"])}


def true_ranks(points: np.ndarray, disjoint: bool, weighted: bool) -> np.ndarray:
    """The shares below and up to each point, from sorting every part again."""
    ranks, total = np.zeros((2, *points.shape)), 0.0
    for index in range(PARTS):
        values, weights = part(index, disjoint, weighted)
        if weights is None:
            ordered, running = np.sort(values), np.arange(PART_SIZE + 1.0)
        else:
            order = np.argsort(values)
            ordered, running = values[order], np.concatenate([[0], np.cumsum(weights[order])])
        ranks += [running[np.searchsorted(ordered, points, side)] for side in ("left", "right")]
        total += running[-1]
    return ranks / total


def run() -> None:
    columns = ("Ranges", "Weights", "Merged as", "True error", "rank_error", "Largest", "Target")
    harness.heading("10,000 sketches of 50,000 values, epsilon 0.001", *columns)
    q = np.linspace(0, 1, 5001)
    for disjoint in (False, True):
        for weighted in (False, True):
            merged = merge_all(disjoint, weighted)
            points = np.array([sketch.quantile(q) for sketch, _ in merged.values()])
            below, up_to = true_ranks(points, disjoint, weighted)
            for i, (way, (sketch, size)) in enumerate(merged.items()):
                cdf_error = np.abs(sketch.cdf(points[i]) - up_to[i]).max()
                error = max((below[i] - q).max(), (q - up_to[i]).max(), cdf_error)
                met = error <= sketch.rank_error <= 0.001 and size < 1e6
                harness.row(
                    "disjoint" if disjoint else "overlapping",
                    "12 orders" if weighted else "none",
                    way,
                    f"{error:.6f}",
                    f"{sketch.rank_error:.6f}",
                    f"{size / 1e3:.0f} KB",
                    harness.verdict("bound, 1 MB", met),
                )
