"""The docs, the public names and the layers."""

import ast
import doctest
import inspect
import re
import shlex
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import ogive
from ogive.cli.commands import app
from tests.helpers.paths import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LAYERS = [
    {"formats"},
    {"_core"},
    {"arrays"},
    {"distributions"},
    {"tables", "binning", "calibration", "metrics"},
    {"saving"},
    {"torch", "onnx", "dask", "gpu"},
    {"report", "cli"},
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_and_links(page, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    text = page.read_text()
    if ">>> import torch" in text:
        pytest.importorskip("torch")
    names, attempted = {}, 0
    for kind, block in re.findall(r"```(console|pycon)\n(.*?)```", text, re.S):
        if kind == "pycon":
            examples = doctest.DocTestParser().get_doctest(block, names, page.name, str(page), 0)
            results = doctest.DocTestRunner().run(examples, clear_globs=False)
            assert not results.failed
            names, attempted = examples.globs, attempted + results.attempted
            continue
        for command, shown in re.findall(r"^\$ ogive (.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
            arguments, hidden, _ = command.partition(" > /dev/null")
            result = CliRunner().invoke(app, shlex.split(arguments))
            assert (result.exit_code, "" if hidden else result.stdout) == (0, shown)
    assert attempted == text.count("\n>>> ")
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
    assert not {"pyarrow", "pandas", "rich", "typer", "torch", "ogive.tables"} & set(loaded)


def test_a_layer_imports_only_from_below():
    height = {name: index for index, layer in enumerate(LAYERS) for name in layer}
    for path in (ROOT / "src/ogive").glob("*/**/*.py"):
        own = path.relative_to(ROOT / "src/ogive").parts[0]
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "ogive":
                layer = node.module.split(".")[1] if "." in node.module else node.names[0].name
                assert height[layer] <= height[own], path
