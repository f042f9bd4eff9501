"""When cells that spell numbers or dates are labels, since their values would lose something."""

from __future__ import annotations

import re
from collections.abc import Set

from ogive._support.notes import Note, Option
from ogive.readers.infer import dates, evidence
from ogive.readers.infer.votes import Votes
from ogive.readers.options import DATE_ORDERS
from ogive.readers.parts import NUMBERS

_DAYS_IN_A_MONTH = 31
_FEWEST_OF_A_FORMAT = 3
_MOST_TYPING_ERRORS = 2
# The fields of a date or a time that run higher than that.
_LONGER_FIELD = (
    r"(?i)minute|second(?!ary)|week|year|(?<![a-z])(mins?|secs?|mm|ss|ww|wk|yy|yr)(?![a-z])"
)


def why_text(name: str, votes: Votes, reading: str, customs: Set[str]) -> Note | None:
    """For a reading that takes enough of the cells. The details continue "it has "."""
    if reading in DATE_ORDERS:
        return _why_no_dates(name, votes)
    if reading not in NUMBERS:
        return None
    cause = (
        _code_among(name, votes) or _list_among(votes, customs) or _loss_in_strings(votes, reading)
    )
    if cause is None:
        return None
    has_fractions = votes.evidence.has_fractions or not votes.has_plain_integers
    option = Option.of_type(name, "float" if has_fractions else "integer")
    return Note("codes", cause, name, option, "; {} reads them as numbers")


def _why_no_dates(name: str, votes: Votes) -> Note | None:
    seen = votes.evidence
    if not seen.cells(evidence.SEASON) or seen.cells(evidence.SEASON) < seen.cells(
        evidence.YEAR_MONTH
    ):
        return None
    details = f"values such as {seen.traits[evidence.SEASON].first}, which may be pairs of years"
    return Note(
        "codes", details, name, Option.of_type(name, "datetime"), "; {} reads them as months"
    )


def _code_among(name: str, votes: Votes) -> str | None:
    seen = votes.evidence
    kinds = [evidence.CODE]
    if not seen.has_fractions:
        kinds.append(evidence.CODE_AMONG_INTEGERS)
        is_high = _DAYS_IN_A_MONTH < seen.largest < evidence.LARGE
        if evidence.PADDED_PAIR in seen.traits and is_high and not re.search(_LONGER_FIELD, name):
            kinds.append(evidence.PADDED_PAIR)
        if seen.cells(evidence.LETTERED) >= max(_MOST_TYPING_ERRORS + 1, votes.cells / 100):
            kinds.append(evidence.LETTERED)
    for kind in kinds:
        if kind in seen.traits:
            return f"codes such as {seen.traits[kind].first}, which a number would not keep"
    return None


def may_be_lists(votes: Votes) -> bool:
    """Whether every decimal comma may as well separate two integers."""
    is_ruled_out = votes.has_semicolons or evidence.HAS_NO_LISTS in votes.evidence.customs
    return votes.habit(NUMBERS) == "comma" and not is_ruled_out


def _list_among(votes: Votes, customs: Set[str]) -> str | None:
    if evidence.LONG_LIST in votes.evidence.traits and may_be_lists(votes):
        return f"lists such as {votes.evidence.traits[evidence.LONG_LIST].first}"
    if "point" in customs and may_be_lists(votes):
        return "commas that may separate lists, where other columns have decimal points"
    return None


def _loss_in_strings(votes: Votes, reading: str) -> str | None:
    seen = votes.evidence
    strings = seen.cells(evidence.NUMBER_IN_STRING)
    # With a currency or with thousands they are amounts, and no versions or ids.
    if not strings or evidence.HAS_NO_LISTS in seen.customs:
        return None
    first = seen.traits[evidence.NUMBER_IN_STRING].first
    styles = [trait.cells for kind, trait in seen.traits.items() if kind.startswith(evidence.STYLE)]
    # One such as "3.10", among numbers that are no strings, was quoted to keep its zero.
    if strings < min(votes.taken[reading], _FEWEST_OF_A_FORMAT):
        styles = [
            seen.cells(kind) for kind in seen.traits if kind.startswith(evidence.STYLE + "shortest")
        ]
    if strings not in styles:
        return f"strings such as {first}, whose spellings numbers would not keep"
    if seen.cells(evidence.STRING) == votes.cells > votes.taken[reading]:
        return f"only strings, and {votes.first_stray(reading)} is no number"
    return None


def is_plainly_text(votes: Votes, reading: str) -> bool:
    """Whether nobody would expect the reading, though it takes enough of the cells."""
    if reading == "boolean":
        return votes.evidence.cells(evidence.STRING) == votes.cells
    if reading in DATE_ORDERS:
        seen = votes.evidence
        # Jan-05 to Jan-31 are days, and 2024-01 to 2024-52 are weeks.
        are_days = (
            evidence.MONTH_AND_TWO_DIGITS in seen.traits
            and dates.this_year() % 100 < max(seen.short_years) <= _DAYS_IN_A_MONTH
        )
        return are_days or (evidence.NO_MONTH in seen.traits and evidence.YEAR_MONTH in seen.traits)
    if reading == "duration":
        taken = votes.taken[reading]
        # Ratios, scores and ranges are written as 16:10 too, but then also as 16:9.
        are_pairs = votes.evidence.cells(evidence.TWO_FIELDS) == taken < 0.9 * votes.cells
        return are_pairs or votes.evidence.cells(evidence.VAGUE_DURATION) == taken
    return False


def keeps_na(votes: Votes, customs: Set[str]) -> bool:
    """Whether a bare NA is a value in this column of text."""
    seen = votes.evidence
    if evidence.BARE_NA not in seen.traits or customs & {
        evidence.NUMBERS_USE_NA,
        evidence.QUOTES_CODES,
    }:
        return False
    return 10 * seen.cells(evidence.TWO_LETTER_CODE) >= 9 * votes.cells > 0
