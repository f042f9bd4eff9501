"""`QuantileBinner`, a scikit-learn transformer."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, Self, cast

import numpy as np

from ogive._support.errors import MissingExtraError, OgiveValueError
from ogive._support.extras import how_to_install

try:
    from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
    from sklearn.utils.validation import check_array, check_is_fitted, validate_data
except ModuleNotFoundError as error:
    raise MissingExtraError(
        f"ogive.sklearn needs scikit-learn: {how_to_install('sklearn')}", name=error.name
    ) from error

from ogive._support.parallel import check_threads
from ogive.arrays.adapters import is_dask
from ogive.arrays.dtypes import is_supported
from ogive.arrays.intake import is_frame, is_sparse, take_in
from ogive.binning.bins import Bins, check_absent, check_max_bins, default_epsilon
from ogive.binning.fitting import Columns, Fit, columns_of, decode
from ogive.formats import container
from ogive.formats.container import Fields, field
from ogive.formats.saved import Saved

if TYPE_CHECKING:
    from ogive.dask.tables import LazyColumns

__all__ = ["QuantileBinner"]


class QuantileBinner(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn transformer that replaces each value with the number of its quantile bin.

    The bins come from every row, not from a sample, and equal values always share a bin. A column
    with at most `max_bins` distinct values gets one bin for each value. Any other column uses all
    `max_bins` bins: a very frequent value gets its own bin, and the other bins have nearly equal
    weight.

    The bin numbers, called codes, are uint8 for up to 255 bins. Missing values get the code
    `max_bins`, and infinities go into the first or last bin. If `fit` raises, the transformer is
    unchanged. A Dask frame or matrix is fitted on the workers that hold its partitions, and its
    codes are a lazy collection of the same kind.

    Args:
        max_bins: The maximum number of bins for a column.
        epsilon: The largest error in rank. The default is `min(0.001, 1 / (4 * max_bins))`.
        absent: The meaning of an entry that a sparse matrix does not store, in both the input and
            the codes: "zero" or "missing".
        threads: The number of threads. The default is `OGIVE_NUM_THREADS` if that is set, and
            otherwise every core that the process may use.

    Attributes:
        boundaries_: The cuts of each column. A value's code is the number of cuts at or below it.
        n_bins_: The number of bins in each column.
        rank_errors_: The bound on each column's error in rank, where 0 means exact.

    Examples:
        >>> import numpy as np
        >>> from ogive.sklearn import QuantileBinner
        >>> ages = np.array([[18.0], [22], [35], [41], [58], [90], [np.nan]])
        >>> binner = QuantileBinner(max_bins=3).fit(ages)
        >>> binner.boundaries_
        [array([35., 58.])]
        >>> binner.transform(ages).ravel()
        array([0, 0, 1, 1, 2, 2, 3], dtype=uint8)
    """

    _KIND = "QuantileBinner"

    def __init__(
        self,
        max_bins: int = 255,
        *,
        epsilon: float | None = None,
        absent: Literal["zero", "missing"] = "zero",
        threads: int | None = None,
    ) -> None:
        self.max_bins = max_bins
        self.epsilon = epsilon
        self.absent = absent
        self.threads = threads

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the bins of an array, a data frame or a sparse matrix. `y` is ignored."""
        self._learn(X, sample_weight, again=False)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Learn the bins and return the codes of `X`. This converts and checks `X` only once."""
        columns = self._learn(X, sample_weight, again=False)
        return columns.encode(self._fit.bins, self.threads)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch of rows, and update the bins to fit all the rows so far, within `epsilon`."""
        self._learn(X, sample_weight, again=hasattr(self, "_fit"))
        return self

    def transform(self, X: Any) -> Any:
        """Return the codes as a column-major array, or as a sparse matrix if `X` is sparse."""
        check_is_fitted(self)
        if (lazy := _lazy_columns(X)) is not None:
            self._check_lazy(lazy, reset=False)
            return lazy.encode(self._fit.bins, self.threads)
        table = self._checked(X, reset=False)
        return columns_of(table, self._fit.names, self._absent_is_zero()).encode(
            self._fit.bins, self.threads
        )

    def inverse_transform(self, X: Any) -> Any:
        """Replace each code with its bin's median as float64, and the missing code with NaN."""
        check_is_fitted(self)
        if is_frame(X) and self._fit.bins.named and list(X.columns) != self._fit.names:
            raise OgiveValueError("X must have the columns that were fitted, in their order")
        if (lazy := _lazy_columns(X)) is not None:
            return lazy.decode(self._fit.bins)
        if np.ma.isMaskedArray(X):
            X = np.where(np.ma.getmaskarray(X), self._fit.bins.max_bins, np.asarray(X, float))
        codes = check_array(X, accept_sparse=True, estimator=self)
        return decode(codes, self._fit.bins, self._absent_is_zero(), self.threads)

    def to_json(self) -> str:
        """Return the bins as the JSON that `ogive bins fit` writes and `ogive bins apply` reads."""
        check_is_fitted(self)
        return self._fit.bins.to_json()

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Build a fitted transformer from the output of `to_json` or `ogive bins fit`.

        The JSON holds no sketches, so you cannot call `partial_fit` on the result.
        """
        bins = Bins.from_json(text)
        return cls(bins.max_bins, absent=cast(Any, bins.absent))._keep(Fit(bins, None))

    def to_bytes(self) -> bytes:
        """Serialize the whole fitted state, as `ogive.save` does. `ogive.from_bytes` reads it."""
        check_is_fitted(self)
        settings = {
            "max_bins": int(self.max_bins),
            "epsilon": None if self.epsilon is None else float(self.epsilon),
            "absent": self.absent,
        }
        return container.pack(self._KIND, settings | self._fit.to_fields())

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        binner = cls(
            field(fields, "max_bins", int),
            epsilon=field(fields, "epsilon", float, type(None)),
            absent=field(fields, "absent", str),
        )
        return binner._keep(Fit.from_fields(fields))

    def __getstate__(self) -> dict[str, Any]:
        # Pickles hold the container, whose format is kept, and no private class.
        state = dict(super().__getstate__())
        if "_fit" in state:
            state["_fit"] = container.pack(self._KIND, self._fit.to_fields())
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_fit" in state:
            state = state | {"_fit": Fit.from_fields(container.unpack(state["_fit"])[1])}
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _learn(self, X: Any, weights: Any, again: bool) -> Columns | LazyColumns:
        max_bins = check_max_bins(self.max_bins)
        epsilon = default_epsilon(max_bins) if self.epsilon is None else self.epsilon
        # scikit-learn's checks record the columns on the estimator, which must not change yet.
        probe = self if again else QuantileBinner()
        if (lazy := _lazy_columns(X)) is None:
            table = probe._checked(X, reset=not again)
        else:
            probe._check_lazy(lazy, reset=not again)
        named = hasattr(probe, "feature_names_in_")
        names = list(probe.feature_names_in_) if named else _numbered(probe.n_features_in_)
        before = self._fit if again else None
        absent_is_zero = self._absent_is_zero()
        if lazy is None:
            columns = columns_of(table, names, absent_is_zero)
            fit = Fit.of(columns, names, weights, max_bins, epsilon, before, self.threads)
        else:
            check_threads(self.threads)
            fit = lazy.fit(names, weights, max_bins, epsilon, before)
        self._keep(fit._replace(bins=fit.bins._replace(named=named, absent=self.absent)))
        return columns if lazy is None else lazy

    def _check_lazy(self, lazy: LazyColumns, reset: bool) -> None:
        check_threads(self.threads)
        validate_data(self, lazy.sample, reset=reset, skip_check_array=True)

    def _checked(self, X: Any, reset: bool) -> Any:
        check_threads(self.threads)
        # Frames, masks and times would not survive the conversion to one plain array.
        kept = (
            is_frame(X)
            or np.ma.isMaskedArray(X)
            or (isinstance(X, np.ndarray) and X.dtype.kind in "mM")
        )
        table = X
        if (
            isinstance(X, np.ndarray)
            and X.dtype == object
            and is_supported((exact := take_in(X, "X")).dtype)
        ):
            table = exact
        elif not kept and not is_sparse(X):
            table = X = check_array(X, ensure_all_finite=False, estimator=self)
        if len(X.shape) != 2 or 0 in X.shape:
            raise OgiveValueError(
                f"X must have at least one row and one column, not the shape {X.shape}"
            )
        validate_data(self, X, reset=reset, skip_check_array=True)
        return table

    def _absent_is_zero(self) -> bool:
        return check_absent(self.absent) == "zero"

    def _keep(self, fit: Fit) -> Self:
        columns = fit.bins.columns
        self._fit = fit
        self.n_features_in_ = len(columns)
        self.boundaries_ = [column.cuts.copy() for column in columns]
        self.n_bins_ = np.array([column.cuts.size + 1 for column in columns])
        self.rank_errors_ = np.array([column.rank_error for column in columns])
        if fit.bins.named:
            self.feature_names_in_ = np.array(fit.names, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self


# It pickles as estimators do, so it does not inherit the rest.
Saved.register(QuantileBinner)


def _lazy_columns(X: Any) -> LazyColumns | None:
    if not is_dask(X):
        return None
    from ogive.dask.tables import lazy_columns

    return lazy_columns(X)


def _numbered(count: int) -> list[str]:
    return [f"x{index}" for index in range(count)]
