"""The docs, the public names and the layers."""

import ast
import inspect
import re
import subprocess
import sys
import tomllib

import pytest

import ogive
from ogive._support import extras
from tests.helpers.pages import run_examples
from tests.helpers.paths import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
SOURCE = ROOT / "src/ogive"
# From the bottom. Packages of one layer do not import each other.
LAYERS = [
    {"_support"},
    {"formats", "_core"},
    {"arrays"},
    {"distributions"},
    {"readers"},
    {"binning", "calibration", "metrics"},
    {"tables"},
    {"saving"},
    {"loading"},
    {"gate"},
    {"gpu", "dask"},
    {"torch", "onnx", "sklearn"},
    {"report"},
    {"cli"},
    {"__init__", "__main__"},
]
HEIGHTS = {name: height for height, layer in enumerate(LAYERS) for name in layer}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_and_links(page, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    text = page.read_text()
    if ">>> import torch" in text:
        pytest.importorskip("torch")
    run_examples(page)
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists(), link


@pytest.mark.parametrize("module", ["ogive", *(f"ogive.{name}" for name in ogive._SUBMODULES)])
def test_the_api_page_lists_the_public_names_and_their_arguments(module):
    package = pytest.importorskip(module)
    pattern = rf"^\| `{re.escape(module)}\.(\w+)(\(.*?\))?`"
    rows = re.findall(pattern, (ROOT / "docs/api.md").read_text(), re.M)
    needs_torchao = ["PT2EObserver"] * (module == "ogive.torch")
    assert sorted(name for name, _ in rows) == sorted(package.__all__ + needs_torchao)
    for name, shown in rows:
        public = getattr(package, name)
        assert public.__doc__
        if shown:
            bare = [
                p.replace(annotation=p.empty) for p in inspect.signature(public).parameters.values()
            ]
            assert str(inspect.Signature(bare)) == shown


def test_importing_loads_only_numpy():
    code = "import sys, ogive; ogive.histogram([1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pyarrow", "pandas", "rich", "click", "torch", "ogive.tables"} & set(loaded)


def packages_imported_by(path):
    """Those of ogive's, wherever in the file the import stands."""
    names = []
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, path
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    steps = [f"{name}.".split(".") for name in names]
    return {each[1] if each[1] in HEIGHTS else "__init__" for each in steps if each[0] == "ogive"}


def test_only_one_file_imports_upwards():
    upward = set()
    for path in SOURCE.rglob("*.py"):
        own = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        if any(HEIGHTS[other] >= HEIGHTS[own] for other in packages_imported_by(path) - {own}):
            upward.add(path.relative_to(SOURCE).as_posix())
    assert upward == {"_support/upward.py"}


def test_advice_on_extras_names_their_packages_and_not_ogive_on_pypi():
    def names(requirements):
        return {re.match(r"[\w-]+(\[.*\])?", each)[0] for each in requirements}

    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert {extra: names(each) for extra, each in extras.PACKAGES.items()} == {
        extra: names(each) for extra, each in declared["optional-dependencies"].items()
    }
    files = [*PAGES, *SOURCE.rglob("*.py")]
    assert [each.name for each in files if "install 'ogive[" in each.read_text()] == ["extras.py"]
