"""Results as plain data that strict JSON can hold."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ogive.arrays.plain import plain_value

if TYPE_CHECKING:
    from ogive.tables.description import Description


def description_dict(description: Description, quantiles: Sequence[float]) -> dict[str, Any]:
    def table(each: Description) -> dict[str, Any]:
        columns = [_plain(each[name].figures(quantiles)) for name in each]
        return {"rows": each.rows, "columns": columns}

    whole = table(description) | {"notes": description.notes}
    if description.by is None:
        return whole
    groups = [{"value": label} | table(each) for label, each in description.groups.items()]
    return whole | {"by": description.by, "groups": groups}


def _plain(figure: Any) -> Any:
    if isinstance(figure, dict):
        return {key: _plain(value) for key, value in figure.items()}
    if isinstance(figure, list | np.ndarray):
        return [_plain(value) for value in figure]
    if figure is None or isinstance(figure, str | bool):
        return figure
    return plain_value(figure)
