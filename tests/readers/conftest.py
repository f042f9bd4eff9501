import pytest

from ogive.readers.options import Sizes
from tests.helpers.requests import TINY, describe_with


@pytest.fixture(params=["whole", "in small blocks"])
def read(request, tmp_path):
    """Describes a file that has this content."""
    sizes = Sizes() if request.param == "whole" else TINY

    def describe(content, **options):
        (tmp_path / "t").write_bytes(content.encode() if isinstance(content, str) else content)
        return describe_with(sizes, tmp_path / "t", **options)

    return describe
