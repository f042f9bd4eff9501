"""Findings in brief: a kind that many columns have is told once, with their names."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ogive.tables.findings import Finding

_MOST_SEPARATE = 10
_MOST_OF_A_KIND = 3
_PREDICATES = {
    "empty": "are empty",
    "mostly_missing": "are mostly missing",
    "constant": "are constant",
    "variants": "have labels that differ only in case or spaces",
    "sentinel": "have a value that may stand for missing",
    "outliers": "have outliers",
    "unique": "are unique",
    "nearly_unique": "are unique or nearly so",
}


class Gathered(NamedTuple):
    """`summary` is empty for a finding that stands alone."""

    summary: str
    findings: list[Finding]


def gathered(findings: Sequence[Finding]) -> list[Gathered]:
    """In the order of the columns, with a gathered kind where its first column is."""
    by_kind = collections.defaultdict(list)
    for finding in findings:
        by_kind[finding.kind].append(finding)
    found = []
    for finding in findings:
        alike = by_kind[finding.kind]
        if len(findings) <= _MOST_SEPARATE or len(alike) <= _MOST_OF_A_KIND:
            found.append(Gathered("", [finding]))
        elif finding is alike[0]:
            predicate = _PREDICATES.get(finding.kind, f"have the finding {finding.kind}")
            found.append(Gathered(f"{len(alike):,} columns {predicate}", alike))
    return found
