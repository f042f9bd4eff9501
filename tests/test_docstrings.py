"""Every public function and class has an example in its docstring, and the examples are true."""

import doctest
import inspect

import pytest

import ogive
from tests.helpers.paths import ROOT

MODULES = ["ogive", *(f"ogive.{name}" for name in ogive._SUBMODULES)]


def docstrings_of(public):
    """Its own, and those of its public methods and properties that ogive defines."""
    yield public.__name__, public.__doc__
    for owner in inspect.getmro(public) if inspect.isclass(public) else ():
        if owner.__module__.partition(".")[0] == "ogive":
            for name, member in vars(owner).items():
                if not name.startswith("_") and (
                    inspect.isroutine(member) or isinstance(member, property)
                ):
                    yield f"{public.__name__}.{name}", inspect.getdoc(member)


@pytest.mark.parametrize("module", MODULES)
def test_the_examples(module, tmp_path, monkeypatch):
    package = pytest.importorskip(module)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    publics = [getattr(package, name) for name in package.__all__]
    assert [each.__name__ for each in publics if ">>> " not in each.__doc__] == []
    if module == "ogive.gpu":
        return  # they need a card or Triton's interpreter, so tests/gpu runs them
    for public in publics:
        for name, text in docstrings_of(public):
            if name == "HostedAccumulators":
                continue  # it needs a cluster, so the tests of clusters run it
            examples = doctest.DocTestParser().get_doctest(text or "", {}, name, module, 0)
            assert not doctest.DocTestRunner().run(examples).failed
