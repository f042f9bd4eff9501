"""What `merge --save` must not lose. It alone reads the kind of file that it writes."""

import itertools
import os
from collections.abc import Sequence

from ogive._support.errors import OgiveValueError
from ogive.formats.destinations import is_stream, same_file
from ogive.formats.saved import Saved


def check_running_total(save: str, paths: Sequence[str]) -> None:
    """An input may be the output if it was named. A glob may have caught the last run's result."""
    if not any(same_file(save, path) for path in paths):
        raise OgiveValueError(
            f"{save}: --save would replace a file that is being read, which a glob or a folder "
            "brought in; name it as an input to add to it, or save elsewhere"
        )


def check_not_meant_as_input(
    save: str, result: Saved, paths: Sequence[str], arguments: Sequence[str]
) -> None:
    """The shell turns `--save *.ogive` into an output that was meant as the first input."""
    precedes_input = any(a == save and b in paths for a, b in itertools.pairwise(arguments))
    if not precedes_input or is_stream(save) or not os.path.exists(save):
        return
    with open(save, "rb") as file:
        if file.read() not in (b"", result.to_bytes()):
            raise OgiveValueError(
                f"{save}: --save would replace this result, which may be the first match of a "
                "glob; put --save after the inputs, or give --force"
            )
