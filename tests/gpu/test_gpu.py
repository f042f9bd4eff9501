"""The checks of `device/`: interpreted, then compiled for two cards, and run on one if it is here.

Triton reads TRITON_INTERPRET when it is imported, so the interpreter gets processes of its own.
"""

import ast
import contextlib
import inspect
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import ogive

torch = pytest.importorskip("torch", reason="the GPU path needs PyTorch")
pytest.importorskip("triton", minversion="3.6", reason="the GPU path needs Triton")

import ogive.gpu  # noqa: E402
from ogive.gpu import intake, transfers  # noqa: E402
from ogive.gpu.kernels import tuning  # noqa: E402
from tests.device import arrays, exchange, states  # noqa: E402, F401 - they register their checks
from tests.device.tools import CHECKS  # noqa: E402
from tests.helpers.paths import ROOT  # noqa: E402

pytestmark = pytest.mark.slow

CAPABILITIES = (80, 90)
# What a launch may use without asking the driver for more.
SHARED_BYTES = 48 * 1024


def python(*arguments, interpret, cwd=ROOT, stdin=None, **variables):
    environment = {**os.environ, "TRITON_INTERPRET": str(int(interpret)), **variables}
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=environment,
        input=stdin,
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def interpreted(tmp_path_factory):
    report = tmp_path_factory.mktemp("interpreter") / "report.json"
    finished = python("-m", "tests.device", "--report", report, interpret=True)
    assert report.exists(), finished.stdout + finished.stderr
    return json.loads(report.read_text())


@pytest.fixture(scope="module")
def compiled(interpreted, tmp_path_factory):
    """For each card, each launch that the checks made with the code that it compiles to."""
    launches, cache = interpreted["launches"], str(tmp_path_factory.mktemp("triton"))

    def compile_all(capability):
        # Debugging only adds Triton's assertions, of which there must be none.
        debugged = ({**each, "options": {**each["options"], "debug": True}} for each in launches)
        lines = "\n".join(map(json.dumps, launches if capability == 90 else debugged))
        # On a card, the checks fail on the compiler's warnings too.
        arguments = "-W", "error::UserWarning", "-m", "tests.device.compiling", capability
        finished = python(*arguments, interpret=False, stdin=lines, TRITON_CACHE_DIR=cache)
        assert finished.returncode == 0, finished.stderr
        return list(zip(launches, map(json.loads, finished.stdout.splitlines()), strict=True))

    with ThreadPoolExecutor() as pool:
        return dict(zip(CAPABILITIES, pool.map(compile_all, CAPABILITIES), strict=True))


@pytest.mark.parametrize("name", CHECKS)
def test_in_the_interpreter(interpreted, name):
    assert interpreted["failures"][name] is None, interpreted["failures"][name]


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA card")
@pytest.mark.parametrize("name", CHECKS)
def test_on_a_card(name):
    CHECKS[name]("cuda")


@pytest.mark.parametrize("capability", CAPABILITIES)
def test_every_kernel_compiles_for_every_width(compiled, capability):
    defined = {
        f"ogive.gpu.kernels.{path.stem}:{node.name}"
        for path in Path(tuning.__file__).parent.glob("*.py")
        for node in ast.parse(path.read_text()).body
        if {ast.unparse(each) for each in getattr(node, "decorator_list", [])}
        - {"inlined", "functools.cache"}
    }
    found = {(each["kernel"], each["arguments"]["values"][0]) for each, _ in compiled[capability]}
    assert found == {(name, f"*i{bits}") for name in defined for bits in (8, 16, 32, 64)}
    assert all(f".target sm_{capability}" in code["ptx"] for _, code in compiled[capability])


def test_no_size_stride_or_address_compiles_a_kernel_again(interpreted):
    for launch in interpreted["launches"]:
        for name, (kind, value) in launch["arguments"].items():
            assert value is None or (kind == "constexpr" and name.isupper()), (launch, name)


@pytest.mark.parametrize("capability", CAPABILITIES)
def test_the_code_is_exact_and_fits_the_card(compiled, capability):
    for launch, code in compiled[capability]:
        ptx, label = code["ptx"], json.dumps(launch)
        assert not re.search(r"\.ftz\b|\bfma\.|\.approx\b|__assertfail", ptx), label
        if "write_slots" not in launch["kernel"]:
            assert "atom.global" in ptx, label
        for atomic in re.findall(r"\b(?:atom|red)\.global\S*", ptx):
            assert re.fullmatch(r"\w+\.global\.gpu\.relaxed\.(add|min|max)\.[suf]64", atomic), label
        if ".global.v" in ptx:  # a wide load needs the test of its address to have survived
            assert re.search(r"and\.b64\s.*, 15;", ptx), label
        assert code["offset_types"] == ["i64"] and not code["truncated_strides"], label
        assert code["shared"] + code["dynamic_shared"] <= SHARED_BYTES, label
        assert code["stack"] <= 64, label


@pytest.mark.parametrize("capability", CAPABILITIES)
def test_each_value_is_added_to_one_shared_table_once(compiled, capability):
    codes = [(each, code) for each, code in compiled[capability] if "shared" in each["kernel"]]
    assert codes
    for launch, code in codes:
        ptx, threads = code["ptx"], 32 * tuning.SHARED.warps
        assert ptx.count(".b32 counts[") == 1 and code["shared"] > 4 * tuning.SHARED_CELLS
        steps = re.findall(r"(st|red|ld)\S*\.shared\S*\.u32|(bar)\.sync", ptx)
        each = tuning.SHARED.tile // threads
        expected = ["st"] * each + ["bar"] + ["red"] * each + ["bar"] + ["ld"] * each
        assert ["".join(step) for step in steps] == expected
        if launch["arguments"]["values"][0] == "*i32":
            assert "ld.global.v4.b32" in ptx


@pytest.mark.parametrize("name", ogive.gpu.__all__)
def test_the_signatures_are_the_public_functions(name):
    assert inspect.signature(getattr(ogive.gpu, name)) == inspect.signature(getattr(ogive, name))


def test_a_cpu_tensor_needs_the_interpreter():
    code = """if True:
        import sys, torch, ogive, ogive.gpu
        x = torch.arange(4.0)
        print(ogive.histogram(x, 2)[0].tolist(), "ogive.gpu.backend" in sys.modules)
        print(ogive.gpu.histogram(x, 2)[0].tolist(), "ogive.gpu.backend" in sys.modules)"""
    assert python("-c", code, interpret=True).stdout == "[2, 2] False\n[2, 2] True\n"
    assert "TRITON_INTERPRET=1 was not set" in python("-c", code, interpret=False).stderr
    with pytest.raises(TypeError, match="a must be a tensor"):
        ogive.gpu.histogram([1, 2])


def test_without_triton_a_device_goes_through_the_cpu():
    code = """if True:
        import sys
        sys.modules["triton"] = None
        import torch, ogive, ogive.gpu
        ogive.arrays.adapters._has_device_memory = torch.is_tensor
        for _ in range(2):
            print(ogive.histogram(torch.arange(4.0), 2)[0].tolist())
        ogive.gpu.histogram(torch.arange(4.0))"""
    finished = python("-W", "always", "-c", code, interpret=False)
    assert finished.stdout == "[2, 2]\n" * 2
    assert finished.stderr.count("<string>:7: RuntimeWarning: cpu tensors go through the CPU") == 1
    assert re.search(r"MissingExtraError: .* '\.\[gpu\]'", finished.stderr)


@pytest.mark.parametrize("compiler", ["false", "no-such-compiler"])
def test_a_triton_that_cannot_build_its_driver_is_an_obstacle(compiler, monkeypatch, tmp_path):
    from triton.backends.nvidia import driver
    from triton.runtime.driver import DriverConfig

    monkeypatch.setenv("CC", compiler)
    # From 3.8 on, Triton reads that variable once in a process.
    monkeypatch.setattr("triton.runtime.build._find_compiler", lambda _: compiler, raising=False)
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(driver, "library_dirs", list)
    monkeypatch.setattr(driver.CudaDriver, "is_active", lambda: True)
    monkeypatch.setattr("triton.runtime.driver", DriverConfig())
    monkeypatch.setattr("ogive.gpu.kernels.launching.IS_INTERPRETED", False)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (9, 0))
    reason = intake.obstacle.__wrapped__(torch.device("cuda", 0))
    assert "may lack a C compiler" in reason and compiler in reason


def test_a_triton_that_adds_each_value_twice_is_found_out_on_first_use():
    code = """if True:
        import torch, ogive, ogive.gpu
        from ogive.gpu import counting
        launch = counting.launch
        def twice(kernel, *arguments, **constants):
            for _ in range(1 + (kernel is counting.counting.count_in_shared)):
                launch(kernel, *arguments, **constants)
        counting.launch = twice
        ogive.arrays.adapters._has_device_memory = torch.is_tensor
        print(ogive.histogram(torch.arange(4.0), 2)[0].tolist())
        ogive.gpu.histogram(torch.arange(4.0))"""
    finished = python("-c", code, interpret=True)
    assert finished.stdout == "[2, 2]\n"
    assert re.search("through the CPU.*miscounts a known case", finished.stderr)
    assert re.search("no kernel can run.*miscounts a known case", finished.stderr)


def test_nothing_is_staged_while_a_graph_is_captured(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: True)
    with pytest.raises(RuntimeError, match="cannot be captured"):
        transfers.upload(np.zeros(3), torch.device("cuda", 0))


@pytest.mark.parametrize("name", ["histogram", "bucketize", "quantile"])
def test_the_compiler_keeps_the_operators_out_of_graphs(name):
    assert getattr(ogive.torch, name)
    for operator in getattr(torch.ops.ogive, name), getattr(torch.ops.ogive, f"{name}_out"):
        assert {torch.Tag.cudagraph_unsafe, torch.Tag.pt2_compliant_tag} <= {*operator.default.tags}


def test_tracing_takes_a_number_as_q_and_refuses_two_devices():
    with torch._subclasses.FakeTensorMode():
        x = torch.empty(5, 3, device="cuda")
        found = ogive.torch.quantile(x, 0.5, 0)
        assert (found.device, found.shape) == (x.device, (3,))
        with pytest.raises(RuntimeError, match="one device"):
            ogive.torch.bucketize(x, torch.empty(2))


@pytest.mark.skipif(torch.cuda.is_available(), reason="this torch can read a GPU")
def test_arrays_on_a_gpu_that_torch_cannot_reach():
    class OnGpu:
        def __dlpack_device__(self):
            return 2, 0

        def __dlpack__(self, **_):
            raise BufferError("no card")

    class Converting(OnGpu):
        def __array__(self, dtype=None, copy=None):
            return torch.arange(4.0).numpy()

    assert ogive.histogram(Converting(), 2)[0].tolist() == [2, 2]
    with pytest.raises(TypeError, match="CUDA build of torch"):
        ogive.histogram(OnGpu())


def test_the_benchmark_runs():
    arguments = "-m", "benchmarks.gpu", "--size", 100, "--rounds", 1
    finished = python(*arguments, interpret=True)
    assert finished.returncode == 0, finished.stderr
    jobs = re.findall(r"^\| (histogram|bucketize|five quantiles),", finished.stdout, re.M)
    assert [jobs.count(job) for job in ("histogram", "bucketize", "five quantiles")] == [12, 12, 2]
    assert finished.stdout.count("\n| layout,") == 7


def test_the_examples_in_the_docstrings():
    code = "import doctest, ogive.gpu.functions as f; print(*doctest.testmod(f))"
    finished = python("-c", code, interpret=not torch.cuda.is_available())
    assert finished.returncode == 0, finished.stderr
    failed, attempted = map(int, finished.stdout.split()[-2:])
    assert attempted and not failed, finished.stdout
