"""What a profile attributes to each source line, and how it begins and ends."""

import gc
import threading

import numpy as np
import pytest
from backend import DEVICE

import arrayd as xp

# Too large for a small step. The stand-in interprets every element.
SIZE = 1 << 18 if DEVICE == "cpu" else 1 << 12
on_cpu = pytest.mark.skipif(DEVICE != "cpu", reason="only the CPU runs work this way")


@pytest.fixture(scope="module", autouse=True)
def patient(connect):
    """The default session, which starts no work unasked."""
    previous = xp.default_session()
    xp.set_default_session(connect("--idle-delay", "60000"))
    yield
    xp.set_default_session(previous)


@pytest.fixture
def x():
    array = xp.asarray(np.linspace(0, 1, SIZE))
    xp.synchronize()
    return array


def line(profile, text):
    (found,) = [each for each in profile.lines if text in each.source]
    return found


def test_a_kernel_belongs_to_its_last_operation_and_a_wait_to_the_read(x):
    with xp.profile() as p:
        doubled = x * 2
        shifted = doubled + x
        shifted.get()

    kernel, read = line(p, "doubled + x"), line(p, "get()")
    (work,) = kernel.work
    assert len(p.lines) == 2
    assert (kernel.file, kernel.line + 1) == (__file__, read.line)
    assert kernel.function.startswith("test_a_kernel_belongs")
    assert (kernel.kernels, kernel.bytes, kernel.waits) == (1, 2 * x.nbytes, 0)
    assert (work.device, work.operations) == (DEVICE, ["multiply", "add"])
    assert work.fused_lines == [f"test_profile.py:{kernel.line - 1}"]
    assert work.ending == f"the program reads it or waits for it at test_profile.py:{read.line}"
    assert (read.kernels, read.downloads, read.downloaded_bytes) == (0, 1, x.nbytes)
    assert read.waits >= 1 and read.wait_time > 0


def test_library_code_counts_for_the_line_that_calls_it(x):
    host = np.ones(SIZE)
    with xp.profile() as p:
        np.sum(x).wait()
        xp.diff(x, prepend=0.0).wait()
        (x + host).wait()

    assert {each.file for each in p.lines} == {__file__}
    assert line(p, "np.sum").work[0].ending == "it is reduced"
    assert line(p, "xp.diff").kernels >= 1
    assert (line(p, "host").uploads, line(p, "host").uploaded_bytes) == (1, host.nbytes)


def test_indexing_counts_only_the_bytes_that_it_picks(x):
    picks = xp.asarray(np.arange(SIZE // 64))
    with xp.profile() as p:
        x[picks].wait()

    (gather,) = [work for work in p.lines[0].work if "does not fuse" in work.ending]
    assert gather.bytes == 3 * picks.nbytes


def large_kernels(x):
    for _ in range(5):
        (x * 2 + x).wait()


def small_steps(x):
    small = x[:64].copy()
    for _ in range(2000 if DEVICE == "cpu" else 20):
        small += 1
        small *= 0.5


def updates_of_columns(x):
    table = x.reshape(-1, 16).copy()
    for column in range(16):
        table[:, column] += 1


def softmax(x):
    rows = x.reshape(-1, 64)
    e = xp.exp(rows - rows.max(axis=1, keepdims=True))
    (e / e.sum(axis=1, keepdims=True)).wait()


def routines(x):
    square = x[: 48 * 48].reshape(48, 48)
    (square @ square).wait()
    xp.cumsum(x).wait()


def two_streams(x):
    for stream in xp.Stream(), xp.Stream():
        with stream:
            large_kernels(x)


def mixture(x):
    for program in small_steps, large_kernels, softmax, small_steps:
        program(x)


PROGRAMS = large_kernels, small_steps, updates_of_columns, softmax, routines, two_streams, mixture


@pytest.mark.parametrize("program", PROGRAMS)
def test_device_times_add_up_to_the_daemons_counter(x, program):
    before = xp.stats()
    with xp.profile() as p:
        program(x)
        xp.synchronize()
    after = xp.stats()

    counted = (after["device_nanoseconds"] - before["device_nanoseconds"]) / 1e9
    assert counted > 0
    assert p.device_time == pytest.approx(counted, rel=0.1)
    assert sum(each.device_time for each in p.lines) == pytest.approx(p.device_time)
    assert all(each.device_time > 0 for each in p.lines if each.kernels)
    if not any(each.small_steps for each in p.lines):
        launched = after["kernels_launched"] - before["kernels_launched"]
        assert sum(each.kernels for each in p.lines) == launched


def test_the_end_waits_for_kernels_that_nobody_has_waited_for(x):
    before = xp.stats()["device_nanoseconds"]
    with xp.profile() as p:
        for _ in range(50):
            x += 1
    xp.synchronize()

    assert p.lines[0].kernels == 50
    assert p.device_time * 1e9 == pytest.approx(xp.stats()["device_nanoseconds"] - before, rel=0.1)


def test_profiling_changes_neither_results_nor_launches(x):
    def run():
        before = xp.stats()["kernels_launched"]
        mixture(x)
        result = (x * 2 + x).sum().get()
        return result.tobytes(), xp.stats()["kernels_launched"] - before

    plain = run()
    with xp.profile():
        assert run() == plain


def test_pending_work_fuses_across_both_ends(x):
    with xp.profile():
        earlier = x * 2
    with xp.profile() as p:
        (earlier + x).wait()
        later = x * 2
    launched = xp.stats()["kernels_launched"]
    (later + x).wait()

    assert xp.stats()["kernels_launched"] == launched + 1
    assert line(p, "earlier + x").work[0].fused_lines == ["(before the profile)"]
    assert (line(p, "later =").pending, line(p, "later =").kernels) == (1, 0)
    assert "call synchronize()" in " ".join(str(p).split())


def test_a_kernel_from_before_is_shown_as_such(x):
    earlier = x * 2 + x
    with xp.profile() as p:
        earlier.wait()

    assert [each.function for each in p.lines if each.kernels] == ["(before the profile)"]


@on_cpu
def test_small_steps_and_cached_reads_are_counted_for_their_lines():
    small, total = xp.zeros(64), 0.0
    with xp.profile() as p:
        for _ in range(300):
            small += 1
            xp.sin(small)
        for i in range(1000):
            total += float(small[i % 64])

    add, sine, read = line(p, "+= 1"), line(p, "sin"), line(p, "float(")
    assert (add.small_steps, sine.small_steps, add.kernels) == (300, 300, 0)
    assert (add.work[0].operations, sine.work[0].operations) == (["add"], ["sin"])
    assert sine.device_time > add.device_time
    assert read.cached_reads > 500 and 0 < read.downloads < 500


def test_every_thread_has_its_own_lines(x):
    def first():
        for _ in range(20):
            (x * 2 + x).wait()

    def second():
        for _ in range(30):
            (x * 3 + x).wait()

    with xp.profile() as p:
        threads = [threading.Thread(target=each) for each in (first, second)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    assert (line(p, "x * 2").kernels, line(p, "x * 3").kernels) == (20, 30)


@pytest.mark.skipif(DEVICE == "cpu", reason="it needs two devices")
def test_copies_between_devices_are_counted(x):
    with xp.profile() as p:
        for _ in range(4):
            x.clone("cpu").wait()

    assert (p.lines[0].copies, p.lines[0].copied_bytes) == (4, 4 * x.nbytes)


@pytest.mark.skipif(DEVICE == "cpu", reason="the CPU compiles only what it has run for long")
def test_compiling_is_counted_for_the_line_that_needs_it(x):
    with xp.profile() as p:
        (x - 2).wait()
        (x - 3).wait()

    assert line(p, "x - 2").compiles == 1 and line(p, "x - 2").compile_time > 0
    assert line(p, "x - 3").compiles == 0


def test_a_profile_sees_only_its_own_session(x, session):
    with xp.profile(session) as explicit, xp.profile() as default:
        (x * 2 + x).wait()
        session.zeros(SIZE).wait()

    assert [each.source for each in default.lines] == ["(x * 2 + x).wait()"]
    assert [each.source for each in explicit.lines] == ["session.zeros(SIZE).wait()"]


def test_an_exception_passes_and_leaves_the_figures(x):
    with pytest.raises(KeyError), xp.profile() as p:
        (x * 2 + x).wait()
        raise KeyError

    assert p.lines[0].kernels == 1


def test_ctrl_c_does_not_wait_for_the_figures_or_keep_the_next_profile_out(x):
    with pytest.raises(KeyboardInterrupt), xp.profile() as interrupted:
        (x * 2 + x).wait()
        raise KeyboardInterrupt
    with xp.profile() as second:
        (x * 3 + x).wait()

    assert [line.source for line in second.lines] == ["(x * 3 + x).wait()"]
    assert "another profile began before they were fetched" in interrupted.advice


def test_work_on_a_selection_belongs_to_the_lines_that_wrote_it(x):
    unrelated = x * 2
    with xp.profile() as p:
        picked = x[x > -1]
        sines = xp.sin(picked)
        sines.wait()

    work = {line.source: {op for w in line.work for op in w.operations} for line in p.lines}
    assert "compress" in work["picked = x[x > -1]"]
    assert work["sines = xp.sin(picked)"] == {"sin"}
    assert not work["sines.wait()"]
    assert unrelated.shape == x.shape and "before the profile" not in str(p)


def test_a_failed_write_is_not_lost_at_either_end(x):
    beyond = xp.asarray([SIZE])
    with xp.profile():
        x[beyond] = 1.0
    with xp.profile():
        pass

    with pytest.raises(IndexError):
        xp.synchronize()


def test_a_nested_profile_is_refused_and_the_outer_goes_on(x):
    with xp.profile() as outer:
        with pytest.raises(ValueError, match="being profiled already"), xp.profile():
            pass
        with pytest.raises(ValueError, match="being profiled already"), outer:
            pass
        (x * 2 + x).wait()

    assert outer.lines[0].kernels == 1


def test_a_profile_has_figures_only_once_it_has_ended(tmp_path):
    p = xp.profile()
    assert isinstance(p, xp.Profile)
    assert "has not begun" in str(p)
    with p:
        assert "still recording" in str(p)
        assert p._repr_html_() is None
        with pytest.raises(ValueError, match="until it has ended"):
            p.save(tmp_path / "trace.json")

    assert (p.lines, p.device_time) == ([], 0)
    assert "did no work" in str(p) and str(p).endswith("No avoidable cost was found.")
    with pytest.raises(TypeError, match=r"arrayd\.Session"):
        xp.profile("cpu")


def test_an_abandoned_profile_makes_way_for_the_next(x):
    xp.profile().__enter__()
    gc.collect()
    with xp.profile() as p:
        (x * 2 + x).wait()

    assert p.lines[0].kernels == 1


def test_more_lines_than_there_are_sites_are_summed():
    small = xp.zeros(4, device="cpu")
    program = compile("small += 1\n" * 9000, "<many>", "exec")
    with xp.profile() as p:
        exec(program, {"small": small})

    lines = p.lines
    assert len(lines) <= 8192
    assert sum(each.small_steps for each in lines) == 9000
    assert "(further lines)" in {each.function for each in lines}
    assert len(str(p).splitlines()) <= 32
