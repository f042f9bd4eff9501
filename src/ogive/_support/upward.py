"""The only imports that go up the layers. Each loads on first use, so none makes a cycle."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ogive.distributions.base import BaseDistribution
    from ogive.metrics import RegionTable
    from ogive.tables.description import Description


def plot(
    distribution: BaseDistribution[Any], ax: object, cumulative: bool, style: dict[str, Any]
) -> object:
    from ogive.report import plots

    return plots.plot(distribution, ax, cumulative, style)


def distribution_html(distribution: BaseDistribution[Any]) -> str:
    from ogive.report import html

    return html.distribution_fragment(distribution)


def description_html(description: Description, quantiles: Sequence[float]) -> str:
    from ogive.report import html

    return html.description_fragment(description, quantiles)


def description_text(description: Description, quantiles: Sequence[float]) -> str:
    from ogive.report import terminal

    return terminal.description_text(description, quantiles)


def description_dict(description: Description, quantiles: Sequence[float]) -> dict[str, Any]:
    from ogive.report import plain

    return plain.description_dict(description, quantiles)


def region_table_text(table: RegionTable) -> str:
    from ogive.report import regions

    return regions.plain_table(table)
