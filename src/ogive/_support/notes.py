"""What a reader of a result should know about how it came to be."""

from __future__ import annotations

import enum
import shlex
from typing import NamedTuple


class Audience(enum.Enum):
    """Where a note is shown, which decides how it spells an option."""

    PYTHON = enum.auto()
    COMMAND_LINE = enum.auto()


class Option(NamedTuple):
    """An argument of `ogive.describe`, with the value to give it, if only one will do."""

    name: str
    value: str | int | bool | None = None

    def spelled(self, audience: Audience) -> str:
        if self.name == "types":
            return self._spelled_type(audience)
        if audience is Audience.PYTHON:
            return f"{self.name}=" if self.value is None else f"{self.name}={self.value!r}"
        flag = "--" + self.name.replace("_", "-")
        if self.value is None or self.value is True:
            return flag
        if self.value is False:
            return f"{flag} none"
        return f"{flag} {self.value}" if str(self.value).isalnum() else f"{flag} {self.value!r}"

    @staticmethod
    def of_type(column: str, kind: str) -> Option:
        return Option("types", f"{column}={kind}")

    def _spelled_type(self, audience: Audience) -> str:
        if audience is Audience.COMMAND_LINE:
            return f"--type {shlex.quote(str(self.value))}"
        column, _, kind = str(self.value).rpartition("=")
        return "types=" + repr({column: kind})


class Note(NamedTuple):
    """A guess that was made, or something that was left out.

    Attributes:
        code: The kind of note, which stays the same when its wording changes.
        details: What happened, as a sentence without its full stop.
        column: The column that it is about, if it is about one.
        option: The option that settles it.
        advice: What follows the details, with `{}` in the place of the option.
    """

    code: str
    details: str
    column: str | None = None
    option: Option | None = None
    advice: str = "; see {}"

    def clause(self, audience: Audience) -> str:
        if self.option is None:
            return self.details
        return self.details + self.advice.replace("{}", self.option.spelled(audience), 1)

    def worded(self, audience: Audience) -> str:
        return f"{self.clause(audience)}."
