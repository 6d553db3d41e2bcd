"""A profile's table, trace and timeline."""

import itertools
import json
import linecache
import re
import unicodedata
from collections import defaultdict
from xml.etree import ElementTree

import numpy as np
import pytest

import arrayd as xp

SVG = "{http://www.w3.org/2000/svg}"
RED = "#d7301f"


def columns(row):
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in row)


def slices(profile, folder):
    """By the name of their track, on which none may overlap."""
    profile.save(folder / "trace.json")
    events = json.loads((folder / "trace.json").read_bytes())["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    tracks = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            tracks[names[event["tid"]]].append(event)
    for track in tracks.values():
        assert track[0]["ts"] >= 0
        assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in itertools.pairwise(track))
        assert track[-1]["ts"] + track[-1]["dur"] <= profile.duration * 1e6
    return tracks


@pytest.fixture(scope="module")
def loop():
    x = xp.asarray(np.ones(5000))
    with xp.profile() as p:
        for _ in range(120):
            x *= 0.5
            float(x.sum())
    return p


def test_the_table_points_at_a_read_in_a_loop(loop):
    (read,) = [line for line in loop.lines if line.downloads]
    label = f":{read.line}"
    rows = loop.table(100).splitlines()
    (marked,) = [number for number, row in enumerate(rows) if row.startswith(">")]

    assert label in rows[marked] and rows[marked + 1].strip() == "float(x.sum())"
    assert f"{label} reads a value in a loop, 120 times" in loop.advice
    assert " ".join(str(loop).split()).endswith(loop.advice)


def test_the_timeline_points_at_a_read_in_a_loop(loop):
    picture = ElementTree.fromstring(loop.timeline())
    red = [bar for bar in picture.iter(f"{SVG}rect") if bar.get("fill") == RED and len(bar)]
    (read,) = [line for line in loop.lines if line.downloads]

    assert red and all(f":{read.line} " in bar[0].text for bar in red)
    assert "float(x.sum())" in "".join(picture.itertext())
    assert loop.timeline() in loop._repr_html_()


def test_the_trace_has_a_slice_for_each_kernel_and_wait(loop, tmp_path):
    tracks = slices(loop, tmp_path)
    (kernels,) = [track for name, track in tracks.items() if name.endswith("kernels")]

    assert len(kernels) == sum(line.kernels for line in loop.lines) == 240
    assert len(tracks["program waits"]) == sum(line.waits for line in loop.lines)
    assert {each["args"]["source"] for each in kernels} == {"x *= 0.5", "float(x.sum())"}


def test_the_trace_tells_what_each_wait_is_for(tmp_path):
    host = np.ones(1 << 19)
    with xp.profile() as p:
        x = xp.asarray(host)
        x.wait()
        x.get()

    waits = slices(p, tmp_path)["program waits"]
    assert {(each["args"]["source"], each["name"].split()[-1]) for each in waits} == {
        ("x = xp.asarray(host)", "upload"),
        ("x.wait()", "wait"),
        ("x.get()", "read"),
    }


def test_a_bad_path_is_an_os_error(loop, tmp_path):
    with pytest.raises(FileNotFoundError):
        loop.save(tmp_path / "missing" / "trace.json")


def test_a_long_profile_keeps_exact_sums_and_a_small_picture(tmp_path):
    turns = 70_000
    small = xp.zeros(4, device="cpu")
    with xp.profile() as p:
        for _ in range(turns):
            small += 1
            small.get()

    tracks = slices(p, tmp_path)
    counts = {name: sum(e["args"].get("count", 1) for e in each) for name, each in tracks.items()}
    assert sum(line.small_steps for line in p.lines) == counts["cpu small steps"] == turns
    assert sum(line.downloads for line in p.lines) == turns
    assert sum(line.waits for line in p.lines) == counts["program waits"]
    assert sum(map(len, tracks.values())) <= 65536
    assert len(p.timeline()) < 1 << 20


@pytest.mark.parametrize(
    "text",
    [
        "</title></svg><script>alert(1)</script><img src=x onerror='\"&amp;",
        "\x1b[2J\x07\r\x7f\x9b\u202e\ufffe\\",
        "\udcff\ud800",
        "計算" * 90,
        "{}%s" * 100,
    ],
    ids=["markup", "controls", "not UTF-8", "wide", "long"],
)
def test_names_and_source_lines_stay_text(text, tmp_path, monkeypatch):
    """As in a notebook, only linecache has the source."""
    name = f"<{text}\n>".replace("/", "|")
    monkeypatch.setitem(linecache.cache, name, (0, None, ["\n", f"x.get()  # {text}\n"], name))
    cell = compile("for _ in range(5):\n    x.get()", "cell", "exec").replace(co_filename=name)
    x = xp.asarray([1.0, 2.0])
    with xp.profile() as p:
        exec(cell, {"x": x})

    for width in 80, 100:
        rows = p.table(width).split("\n")
        assert all(row.isprintable() and columns(row) <= width for row in rows)
        assert any(row.strip().startswith("x.get()  # ") for row in rows)
    assert p.advice.isprintable()
    page = ElementTree.fromstring(p._repr_html_())
    tags = {re.sub("{.*}", "", each.tag) for each in page.iter()}
    assert tags == {"div", "pre", "svg", "rect", "text", "title"}
    assert page.find("pre").text == p.table(100)
    sources = {each["args"]["source"] for each in slices(p, tmp_path)["program waits"]}
    assert len(sources) == 1
    if text.isprintable() and len(text) < 100:
        assert sources == {f"x.get()  # {text}"}


def test_only_data_that_is_uploaded_again_is_an_avoidable_cost():
    batches = np.random.default_rng(0).random((10, 100_000))

    def advice(rows):
        with xp.profile() as p:
            for row in rows:
                xp.asarray(batches[row])
        return p.advice

    assert "uploads the same data again 9 times" in advice([3] * 10)
    assert "uploads" not in advice(range(10))


def test_a_mask_in_a_loop_is_not_taken_for_a_read():
    x = xp.asarray(np.arange(5000.0))
    x[x > 1].wait()
    with xp.profile() as p:
        for limit in range(50):
            len(x[x > limit])

    assert "selects by a mask in a loop, 50 times" in p.advice
    assert "reads a value" not in p.advice
