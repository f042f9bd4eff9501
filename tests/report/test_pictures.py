"""HTML pages, notebook charts and matplotlib."""

import html.parser
import os
import re
import shutil
import subprocess

import numpy as np
import onnx
import pandas as pd
import pytest
from matplotlib.figure import Figure

import ogive
from ogive.report import charts
from tests.helpers.command import COMMAND, run
from tests.helpers.onnx_models import model_of, weights

HOSTILE = ["<script>", '"><img src=//x onerror=alert(1)>', "\x1b]0;title\x07[red]"]
SAFE_TAGS = """html head meta title style body div h1 h2 h3 p b i small section dl dt dd table tr td
svg path text th span a details summary"""
SAFE_ATTRIBUTES = """lang charset http-equiv content name class style viewbox role aria-label d x y
font-size font-family fill fill-opacity stroke stroke-width text-anchor
id href title colspan preserveaspectratio aria-hidden"""
EVERY = [lambda: ogive.Histogram(10, (0, 10)), ogive.DynamicHistogram, ogive.QuantileSketch]


class Page(html.parser.HTMLParser):
    """Fails on any element or attribute that could run code or load something."""

    def __init__(self, markup):
        super().__init__()
        self.words, self.charts, self.paths = "", [], []
        self.links, self.ids = [], []
        self.feed(markup)
        assert not re.search(r"url\(|@import|\x1b", markup)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        assert tag in SAFE_TAGS.split() and set(given) <= set(SAFE_ATTRIBUTES.split())
        if "href" in given:
            assert re.fullmatch(r"#card-\d+", given["href"])
            self.links.append(given["href"][1:])
        if "id" in given:
            self.ids.append(given["id"])
        if tag == "svg":
            self.is_small = "aria-label" not in given
            self.charts += [] if self.is_small else [given["aria-label"]]
        if tag == "path" and self.is_small:
            assert re.fullmatch(r"[MVH\d. ]*", given["d"])
        elif tag == "path":
            self.paths.append(np.array(re.findall(r"[^ ML]+", given["d"]), float).reshape(-1, 2))
            assert np.isfinite(self.paths[-1]).all()

    def handle_data(self, data):
        self.words += data


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(
        {HOSTILE[0]: [1, 2, 4], HOSTILE[1]: HOSTILE, HOSTILE[2]: [1, "</style>", 3]}
    )
    frame.to_csv("<b>.csv", index=False)
    return "<b>.csv"


@pytest.mark.parametrize(
    "command", [["describe", "--by", HOSTILE[1]], ["compare", "<b>.csv"]], ids=lambda c: c[0]
)
def test_names_and_values_stay_text(table, tmp_path, command):
    result = run(*command, table, "--html", "page.html", "--keep-values")
    page = Page((tmp_path / "page.html").read_text())
    assert all(text in page.words for text in [*HOSTILE[:2], table, "</style>", "\\x1b]0;title"])
    assert page.charts[:4] == ["Histogram", "Cumulative"] * 2
    assert "\x1b" not in result.stdout and "\x07" not in result.stdout and "[red]" in result.stdout


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_a_browser_builds_the_same_page(table, tmp_path):
    run("describe", table, "--html", "page.html")
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--no-first-run"]
    flags += [
        "--disable-component-update",
        "--disable-sync",
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    built = subprocess.run(
        ["chromium", *flags, "--dump-dom", (tmp_path / "page.html").as_uri()],
        capture_output=True,
        text=True,
        timeout=90,
    )
    page = Page(built.stdout.replace("<tbody>", ""))
    assert "<script>" in page.words and len(page.charts) == 4


def test_the_calibration_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(
        model_of(
            [("a", "MatMul", "<script> w")], {"<script>": ["b", 8]}, ["a_out"], weights(w=(8, 8))
        ),
        "m",
    )
    np.savez("batch.npz", **{"<script>": np.float32(weights(x=(99, 8))["x"])})
    run("calibrate", "m", "--data=batch.npz", "-o", "q", "--save=s", "--html=first.html")
    run("show", "s", "--html", "second.html")
    for name in ("first.html", "second.html"):
        page = Page((tmp_path / name).read_text())
        assert "<script>" in page.words and " dB" in page.words and len(page.charts) == 2


def test_a_page_replaces_neither_an_input_nor_half_of_itself(table, tmp_path, monkeypatch):
    assert "being read" in run("describe", table, "--html", table).stderr
    (tmp_path / "page.html").write_text("before")

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    assert run("describe", table, "--html", "page.html", "--force").exit_code == 130
    assert (tmp_path / "page.html").read_text() == "before" and len(os.listdir()) == 2


def test_the_drawing_has_the_shape_of_the_data():
    page = Page(ogive.Histogram.from_counts([1, 4, 0, 3], [0, 1, 2, 3, 5])._repr_html_())
    (rules, bars), curve = page.paths[:2], page.paths[3]
    origin, size = rules[0], rules[5] - rules[0]
    assert (bars[1:-1:2] - origin) / size == pytest.approx(
        np.array([[0, 0.25], [0.2, 1], [0.4, 0], [0.6, 0.75]]), abs=1e-3
    )
    assert ((curve - origin) / size)[:, 1] == pytest.approx([0, 1 / 8, 5 / 8, 5 / 8, 1], abs=1e-3)


def test_findings_and_the_overview_come_first_and_link_to_the_cards(tmp_path):
    table = tmp_path / "t.csv"
    pd.DataFrame({"x": [1, 2, 2], **{f"<c{i}>": 7 for i in range(11)}}).to_csv(table, index=False)
    run(table, "-o", tmp_path / "t.html")
    page = Page((tmp_path / "t.html").read_text())
    places = [page.words.index(each) for each in ("11 columns are constant", "Overview", "Columns")]
    assert places == sorted(places)
    assert page.links == page.ids[1:] + page.ids and len(set(page.ids)) == 12
    assert Page(ogive.describe(table)._repr_html_()).ids == []


@pytest.mark.parametrize(
    ("values", "places", "heights"),
    [([7, 7], [0.5], [0, 1]), ([0, 1, 1, 3], [1 / 8, 3 / 8, 7 / 8], [0, 0.25, 0.75, 1])],
)
def test_few_values_make_steps_in_the_middle_of_their_bars(values, places, heights):
    paths = Page(ogive.describe({"x": values})._repr_html_()).paths
    origin, corner = paths[0][[0, 5]]
    curve = (paths[3] - origin) / (corner - origin)
    assert curve[:, 0] == pytest.approx([0, *np.repeat(places, 2), 1], abs=1e-3)
    assert curve[:, 1] == pytest.approx(np.repeat(heights, 2), abs=1e-3)


def test_ticks_of_dates_are_round_and_where_their_values_are():
    days = np.arange("2001-01-01", "2011-01-01", dtype="M8[D]")
    ticks = charts.of_distribution(ogive.QuantileSketch().update(days.astype("M8[ns]"))).ticks
    assert [label for _, label in ticks] == ["2006"]
    assert ticks[0][0] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("make", EVERY)
def test_plot(make):
    values, figure = np.arange(10).repeat(np.arange(1, 11)), Figure()
    distribution = make().update(values)
    (steps,) = distribution.plot(figure.add_subplot(), color="red").patches
    assert steps.get_data().values == pytest.approx(range(1, 11))
    assert steps.get_data().edges.tolist() == list(range(11))
    (line,) = distribution.plot(figure.add_subplot(), cumulative=True).lines
    assert line.get_ydata() == pytest.approx([np.mean(values < edge) for edge in range(11)])


@pytest.mark.parametrize(("first", "scale"), [(0.002, "log"), (0, "symlog"), (-5, "symlog")])
def test_logarithmic_buckets_get_a_logarithmic_axis(first, scale):
    distribution = ogive.LogHistogram().update([first, 0.002, 1, 500])
    assert distribution.plot(Figure().add_subplot()).get_xscale() == scale


def test_ticks_of_a_logarithmic_chart_are_where_their_values_are():
    ticks = charts.of_distribution(ogive.LogHistogram().update([0.001, 100])).ticks
    assert [label for _, label in ticks] == ["0.01", "0.1", "1", "10"]
    assert [place for place, _ in ticks] == pytest.approx([0.2, 0.4, 0.6, 0.8], abs=0.02)


@pytest.mark.parametrize("make", [*EVERY[1:], ogive.LogHistogram])
@pytest.mark.parametrize(
    "values",
    [
        [],
        [np.inf],
        [2.5] * 3,
        [True, False],
        [1, 2, np.inf],
        [2**62, 2**62 + 5],
        np.arange(9).astype("M8[D]"),
        np.arange(9).astype("m8[ms]"),
    ],
    ids=range(8),
)
def test_any_data_can_be_drawn(make, values):
    distribution, figure = make().update(values), Figure()
    has_finite = bool(np.isfinite(values).any())
    assert len(distribution.plot(figure.add_subplot()).patches) == has_finite
    figure.savefig(os.devnull, format="png")
    assert len(Page(distribution._repr_html_()).charts) == 2 * has_finite
    assert len(Page(ogive.describe(np.array(values))._repr_html_()).charts) == 2 * has_finite


@pytest.mark.slow
@pytest.mark.parametrize("command", [["describe"], ["hist", "-", "x" * 150]], ids=lambda c: c[0])
@pytest.mark.parametrize(
    ("settings", "coloured"),
    [
        ({}, False),
        ({"FORCE_COLOR": "1"}, True),
        ({"FORCE_COLOR": "1", "NO_COLOR": "1"}, False),
        ({"PYTHONIOENCODING": "ascii"}, False),
    ],
)
def test_terminal_output(command, settings, coloured):
    content = f"{'x' * 150},y\n1e-9,{'宽' * 99}\n2,b\n".encode()
    environment = (
        {k: v for k, v in os.environ.items() if "COL" not in k} | {"TERM": "xterm"} | settings
    )
    shown = subprocess.run(
        [*COMMAND, *command], input=content, capture_output=True, env=environment
    ).stdout.decode()
    assert ("\x1b[" in shown) == coloured and shown.isascii() == ("PYTHONIOENCODING" in settings)
    lines = re.sub(r"\x1b\[[\d;]*m", "", shown).splitlines()
    assert max(len(line) + line.count("宽") for line in lines) == 80
