"""What ogive asks of other packages."""

import ast
import tomllib

import pytest
from packaging.requirements import Requirement

from tests.helpers.paths import ROOT


@pytest.mark.parametrize(
    ("platform", "names"), [("linux", {"torch", "triton"}), ("darwin", {"torch"})]
)
def test_the_gpu_extra_asks_for_triton_only_where_it_is_published(platform, names):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    requirements = map(Requirement, project["optional-dependencies"]["gpu"])
    system = {"sys_platform": platform}
    assert {r.name for r in requirements if not r.marker or r.marker.evaluate(system)} == names


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_no_private_name_of_another_package_is_imported():
    names = {name for path in (ROOT / "src/ogive").rglob("*.py") for name in imported_names(path)}
    assert "numpy" in names
    assert not [name for name in names if "._" in name and not name.startswith("ogive.")]
