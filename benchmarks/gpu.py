"""The Triton path beside torch, CuPy and a copy. Run as `python -m benchmarks.gpu`, on a card.

Each time is that of a whole call, until the device has finished it.
"""

import argparse
import functools
import importlib.util

import numpy as np
import torch
import triton

import ogive.gpu
from benchmarks.harness import Job, best_times, check, heading, row, verdict

BINS = (256, 2048, 65536)
CHANNELS = 64
RANGE = (-4.0, 4.0)
SHARES = (0.01, 0.25, 0.5, 0.75, 0.99)
MOST_FOR_TORCH_QUANTILE = 1 << 24
BANDWIDTH_TARGET = 0.6


class Table:
    """Times jobs on one device, and prints a row for each beside the speed of a copy."""

    def __init__(self, values: torch.Tensor, rounds: int) -> None:
        self.device, self.rounds = values.device, rounds
        seconds = self.times({"copy": functools.partial(torch.empty_like(values).copy_, values)})
        self.bandwidth = 2 * values.nbytes / seconds["copy"]
        print(f"A copy takes {seconds['copy'] * 1e3:.3f} ms: {self.bandwidth / 1e9:,.0f} GB/s.")
        heading("GPU", "Job", "ogive, ms", "Of the bandwidth", "Peers, ms", "Target")

    def times(self, jobs: dict[str, Job]) -> dict[str, float]:
        def finished(job: Job) -> None:
            job()
            if self.device.type == "cuda":
                torch.cuda.synchronize(self.device)

        for job in jobs.values():
            finished(job)  # the first call compiles
        waiting = {name: functools.partial(finished, job) for name, job in jobs.items()}
        return best_times(waiting, self.rounds)

    def compare(self, name: str, moved: int, ours: Job, peers: dict[str, Job]) -> float:
        """Returns the share of the bandwidth, for a job that must move this many bytes."""
        times = self.times({"ogive": ours, **peers})
        seconds = times.pop("ogive")
        share = moved / seconds / self.bandwidth
        others = ", ".join(f"{peer} {each * 1e3:.3f}" for peer, each in times.items())
        target = verdict("fastest", seconds < min(times.values())) if peers else ""
        row(name, f"{seconds * 1e3:.3f}", f"{share:.0%}", others or "none", target)
        return share


def histogram(
    table: Table, label: str, x: torch.Tensor, bins: int, w: torch.Tensor | None
) -> float:
    ours = functools.partial(ogive.gpu.histogram, x, bins, RANGE, weights=w)
    sums, edges = ours()
    slots = torch.bucketize(x, edges, right=True) - (x == edges[-1]).long()
    expected = torch.bincount(slots, None if w is None else w.double(), bins + 2)[1:-1]
    check(torch.allclose(sums.double(), expected.double(), 0 if w is None else 1e-6, 0), label)
    peers = {"torch.histc": lambda: torch.histc(x, bins, *RANGE)} if w is None else {}
    if x.is_cuda and importlib.util.find_spec("cupy"):
        import cupy

        values, masses = cupy.from_dlpack(x), None if w is None else cupy.from_dlpack(w)
        peers["cupy.histogram"] = lambda: cupy.histogram(values, bins, RANGE, weights=masses)
    name = f"histogram, {label}, {bins:,} bins" + ", weights" * (w is not None)
    return table.compare(name, x.nbytes * (1 if w is None else 2), ours, peers)


def layouts(table: Table, normal: torch.Tensor) -> None:
    """Tensors that are not flat and aligned. The peer is one `histc`, or one for each channel."""
    bins = BINS[0]
    channels = min(CHANNELS, normal.numel())
    rows = normal[: normal.numel() // channels * channels].view(-1, channels)
    images = rows.view(1, -1, 1, channels).permute(0, 3, 1, 2)
    cases = {
        "a slice that is not aligned": (normal[1:], None),
        "every other value": (normal[::2], None),
        "a slice of columns": (rows[:, 1:], None),
        "channels-last": (images, None),
        "per channel, first axis": (rows.view(channels, -1), 1),
        "per channel, channels-last": (images, (0, 2, 3)),
        "per channel, last axis": (rows, 0),
    }
    for label, (x, axis) in cases.items():
        ours = functools.partial(ogive.gpu.histogram, x, bins, RANGE, axis=axis)
        expected, _ = ogive.histogram(x.cpu().numpy(), bins, RANGE, axis=axis)
        check(np.array_equal(ours()[0].cpu().numpy(), expected), label)
        parts = [x] if axis is None else x.unbind(0 if axis == 1 else 1)
        peers = {"torch.histc": lambda parts=parts: [torch.histc(p, bins, *RANGE) for p in parts]}
        table.compare(f"layout, {label}, {bins} bins", x.numel() * x.element_size(), ours, peers)


def bucketize(table: Table, label: str, x: torch.Tensor, bins: int) -> None:
    """Both sides get the boundaries on the device."""
    even = torch.linspace(*RANGE, bins - 1, device=x.device)
    for spacing, boundaries in ("even", even), ("uneven", even**3 / 16):
        ours = functools.partial(ogive.gpu.bucketize, x, boundaries)
        theirs = functools.partial(torch.bucketize, x, boundaries, right=True, out_int32=True)
        check(torch.equal(ours(), theirs()), label)
        name = f"bucketize, {label}, {bins:,} {spacing} buckets"
        table.compare(name, 2 * x.nbytes, ours, {"torch.bucketize": theirs})


def quantile(table: Table, label: str, x: torch.Tensor) -> None:
    ours, q = functools.partial(ogive.gpu.quantile, x, SHARES), x.new_tensor(SHARES)
    expected = ogive.quantile(x.cpu().numpy(), SHARES)
    check(np.array_equal(ours().cpu().numpy(), expected), label)
    peers = {"torch.quantile": functools.partial(torch.quantile, x, q)}
    try:
        peers["torch.quantile"]()
    except RuntimeError as error:
        if "too large" not in str(error):
            raise
        peers = {"torch.sort, as torch.quantile refuses": x.sort}
    table.compare(f"five quantiles, {label}, {x.numel():,} values", x.nbytes, ours, peers)


def run(size: int = 1 << 28, rounds: int = 5) -> None:
    is_interpreted = triton.knobs.runtime.interpret
    if not is_interpreted and not torch.cuda.is_available():
        raise SystemExit("the GPU benchmark needs a CUDA card")
    device = "cpu" if is_interpreted else "cuda"
    card = (
        "The interpreter, whose times mean nothing"
        if is_interpreted
        else torch.cuda.get_device_name()
    )
    print(
        f"{card}; torch {torch.__version__}, Triton {triton.__version__}; {size:,} float32 values"
    )
    if not importlib.util.find_spec("cupy"):
        print("CuPy is not installed, so cupy.histogram is left out.")
    torch.manual_seed(0)
    normal, weights = torch.randn(size, device=device), torch.rand(size, device=device)
    table, shares = Table(normal, rounds), []
    for label, x in ("normal", normal), ("half zero", normal.relu()):
        unweighted = {bins: histogram(table, label, x, bins, None) for bins in BINS}
        shares.append(unweighted[BINS[0]])
        for bins in BINS:
            histogram(table, label, x, bins, weights)
        for bins in BINS:
            bucketize(table, label, x, bins)
        for length in sorted({min(size, MOST_FOR_TORCH_QUANTILE), size}):
            quantile(table, label, x[:length])
    layouts(table, normal)
    target = f"{BANDWIDTH_TARGET:.0%} of the bandwidth for {BINS[0]} bins without weights"
    print("\n" + verdict(target, min(shares) >= BANDWIDTH_TARGET))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--size", type=int, default=1 << 28, help="the number of values")
    parser.add_argument("--rounds", type=int, default=5, help="the turns that each job gets")
    run(**vars(parser.parse_args()))
