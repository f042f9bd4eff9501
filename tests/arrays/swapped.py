"""A pytest plugin that puts ogive's functions in place of NumPy's and SciPy's, in their own tests.

OGIVE_SWAPPED lists the names.
"""

import ast
import inspect
import os
import textwrap

import numpy as np
import pytest

import ogive

# Loaded now, so that ogive finds NumPy as it is.
FUNCTIONS = {name: getattr(ogive, name) for name in os.environ["OGIVE_SWAPPED"].split()}


class MethodsAsFunctions(ast.NodeTransformer):
    """Most tests of `searchsorted` call the method, which cannot be replaced on NumPy's type."""

    def visit_Call(self, node):
        self.generic_visit(node)
        called = node.func
        is_method = isinstance(called, ast.Attribute) and ast.unparse(called.value) != "np"
        if is_method and called.attr == "searchsorted":
            node.args.insert(0, called.value)
            called.value = ast.Name("np", ast.Load())
        return node


def pytest_collection_finish(session):
    for test in {item.function for item in session.items if "searchsorted" in item.name}:
        tree = MethodsAsFunctions().visit(ast.parse(textwrap.dedent(inspect.getsource(test))))
        tree.body[0].decorator_list = []
        defined = {}
        exec(compile(ast.fix_missing_locations(tree), test.__name__, "exec"), {}, defined)
        test.__code__ = defined[test.__name__].__code__


@pytest.fixture(autouse=True)
def swapped(request, monkeypatch):
    for name, function in FUNCTIONS.items():
        monkeypatch.setattr(np, name, function, raising=False)
        monkeypatch.setattr(request.module, name, function, raising=False)
