"""Builds and measures each recipe, and keeps the best model that is good enough."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

from ogive._support import version
from ogive._support.errors import OgiveValueError
from ogive.onnx import choosing
from ogive.onnx.layers import Layer, merges_with_add
from ogive.onnx.measuring import Reference
from ogive.onnx.recipes import Linear, Recipe, Workshop
from ogive.onnx.scoring import Score

# The choice must not move with the clock, so time is reckoned from multiplications. These are
# their costs in onnxruntime beside those in float. A dynamic Conv has no fast kernel, and a product
# of two activations spends on rounding them what it saves.
_INTEGER_COST = 0.35
_DYNAMIC_CONV_COST = 3.0
# A model within this factor of the fastest and of the smallest is as good in those ways.
_ABOUT = 1.05
# Differences in size below this are only those of the graph.
_FEW_BYTES = 32_768
# A few held-out batches cannot tell two static models apart by less than this factor in error.
_CLEAR_GAIN = 1.1


@dataclasses.dataclass(frozen=True, eq=False)
class Attempt:
    """A model, as bytes. `cost` is its reckoned time, as a fraction of the float model's."""

    recipe: Recipe
    data: bytes
    scores: dict[str, Score]
    seconds: float | None
    cost: float

    @property
    def error(self) -> float:
        return max((score.error for score in self.scores.values()), default=0.0)

    @property
    def fidelity(self) -> float | None:
        return min((score.fidelity for score in self.scores.values()), default=None)

    @property
    def cosine(self) -> float | None:
        return min((score.cosine for score in self.scores.values()), default=None)


class Floor(NamedTuple):
    fidelity: float
    cosine: float | None

    def missed(self, attempt: Attempt) -> str | None:
        """What the model does not reach, in words."""
        scores = attempt.scores.values()
        if self.cosine is not None and any(each.cosine < self.cosine for each in scores):
            return f"a cosine of {self.cosine}"
        if any(each.fidelity < self.fidelity for each in scores):
            return f"a fidelity of {self.fidelity}"
        return None


class Search:
    """`attempts` has one for each recipe that could be built, and then any that was repaired."""

    def __init__(self, workshop: Workshop, reference: Reference, floor: Floor) -> None:
        self._workshop = workshop
        self._reference = reference
        self._floor = floor
        self.attempts: list[Attempt] = []
        self.notes: list[str] = []

    def best_of(self, recipes: list[Recipe]) -> Attempt:
        self._try_each(recipes)
        if self._floor.cosine is not None and not self.attempts[0].scores:
            raise OgiveValueError(
                "min_cosine needs batches to measure on, and an output of finite floats"
            )
        good = [each for each in self.attempts if not self._floor.missed(each)]
        ours = [each for each in self.attempts if each.recipe.linear is not Linear.ONNXRUNTIME]
        nearest = min(self.attempts, key=lambda each: each.error)
        if ours and all(each.cost > 1 for each in good):
            nearest = self._repaired(min(ours, key=lambda each: each.error))
            if not self._floor.missed(nearest):
                self.attempts.append(nearest)
                good.append(nearest)
        if not good:
            raise self._refusal(nearest)
        return best_among(good)

    def _try_each(self, recipes: list[Recipe]) -> None:
        """A recipe that onnxruntime cannot build or run is dropped, as long as another is left."""
        failures = []
        for recipe in recipes:
            try:
                attempt = self._attempt(recipe) if recipe.layers else None
            except OgiveValueError as error:
                failures.append(error)
                self.notes.append(f"The recipe {recipe.name!r} was dropped: {error}")
                continue
            if attempt and attempt.recipe.layers:
                self.attempts.append(attempt)
        if not self.attempts:
            raise failures[0] if failures else choosing.all_in_float(recipes[0].left_out)

    def _attempt(self, recipe: Recipe) -> Attempt:
        model, recipe = self._workshop.build(recipe)
        # By this the command tells its own earlier output from a model of the user's.
        model.producer_name = "ogive"
        model.producer_version = version.VERSION
        scores, seconds = self._reference.measure(model)
        return Attempt(recipe, model.SerializeToString(), scores, seconds, self._cost(recipe))

    def _cost(self, recipe: Recipe) -> float:
        costs = {}
        for layer in recipe.layers:
            if recipe.linear is Linear.CALIBRATED and merges_with_add(self._workshop.graph, layer):
                continue
            if layer.is_conv and recipe.linear is Linear.ONNXRUNTIME:
                costs[layer.name] = _DYNAMIC_CONV_COST
            elif layer.weight is not None:
                costs[layer.name] = _INTEGER_COST
        work = self._reference.work
        total = sum(work.values())
        return sum(costs.get(name, 1) * work[name] for name in work) / total if total else 1.0

    def _repaired(self, first: Attempt) -> Attempt:
        """The model with as few more parts in float as reach the floor, or else the nearest."""
        recipe = dataclasses.replace(first.recipe, name=f"{first.recipe.name}, more in float")
        reason = f"to reach {self._floor.missed(first)}"
        ratios = self._workshop.weight_snrs
        noisiest_first = sorted(
            recipe.layers,
            key=lambda each: -choosing.noise(each, recipe.ranges.diagnoses, ratios[each.name]),
        )
        best = first

        def suffices(kept: list[Layer | str]) -> bool:
            nonlocal best
            reduced = recipe.only(kept, reason)
            if not reduced.layers:
                return False
            tried = self._attempt(reduced)
            is_good = not self._floor.missed(tried)
            if is_good or (self._floor.missed(best) and tried.error < best.error):
                best = tried
            return is_good

        parts: list[Layer | str] = [*noisiest_first, *recipe.tables]
        choosing.fewest_left_out(parts, suffices)
        return best

    def _refusal(self, nearest: Attempt) -> OgiveValueError:
        missed = self._floor.missed(nearest) or ""
        start = f"no choice of nodes that was tried reaches {missed}, so no model was written"
        if "cosine" in missed:
            return OgiveValueError(f"{start}; the best was {nearest.cosine:.8g}")
        name = max(nearest.scores, key=lambda each: nearest.scores[each].error)
        return OgiveValueError(
            f"{start}; the best was {nearest.fidelity:.4g}, for the output {name!r}. Check that "
            "the batches are real and varied inputs, or lower min_fidelity (--min-fidelity)"
        )


def best_among(attempts: list[Attempt]) -> Attempt:
    """The most accurate among those that are about as fast as any, and then about as small."""
    least_cost = min(each.cost for each in attempts)
    fast = [each for each in attempts if each.cost <= _ABOUT * least_cost]
    least_size = min(len(each.data) for each in fast)
    small = [each for each in fast if len(each.data) <= _ABOUT * least_size + _FEW_BYTES]
    return min(small, key=_weighed_error)


def _weighed_error(attempt: Attempt) -> float:
    """The extremes move with the batches, so ranges by `mse` win a near tie."""
    return attempt.error * (_CLEAR_GAIN if attempt.recipe.ranges.method == "min_max" else 1)
