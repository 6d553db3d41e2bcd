"""The client within a Python process: sessions, threads, signals, fork and exit."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from backend import DEVICE

import arrayd


def endless(session):
    """A sum that would take days."""
    return arrayd.broadcast_to(session.asarray(np.ones(1000)), (2**45, 1000)).sum()


def test_a_session_describes_itself_and_keeps_its_arrays_apart(session):
    a = session.arange(3)

    assert isinstance(session, arrayd.Session)
    assert isinstance(session.device, arrayd.Device)
    assert session.device.name == os.environ.get("ARRAYD_TEST_DEVICE", "cpu")
    assert a.session == session != arrayd.default_session()
    assert (a + [1, 1, 1]).session == session  # noqa: RUF005
    with pytest.raises(ValueError, match="session"):
        a + arrayd.arange(3)


def test_a_session_ends_with_its_block_and_also_for_a_thread_that_waits(connect):
    errors = []

    def wait(total):
        try:
            total.wait()
        except ConnectionError as error:
            errors.append(str(error))

    with connect() as session:
        a, address = session.arange(3), session.address
        waiter = threading.Thread(target=wait, args=(endless(session),))
        waiter.start()
    waiter.join()
    session.close()

    assert errors == ["the session has been closed"]
    for use in a.get, lambda: a + 1, session.synchronize, session.stream:
        with pytest.raises(ConnectionError, match="closed"):
            use()
    assert (session.address, a.shape) == (address, (3,))
    with pytest.raises(ConnectionError, match="cannot connect"):
        arrayd.connect(address)


def test_a_missing_daemon_is_a_connection_error_that_names_the_address(tmp_path):
    with pytest.raises(ConnectionError, match=r"absent\.sock"):
        arrayd.connect(f"unix:{tmp_path}/absent.sock")


def test_exhausted_memory_is_a_memory_error_and_the_session_goes_on(connect):
    session = connect("--device-memory", "1MiB")

    with pytest.raises(MemoryError):
        session.ones(1 << 20).wait()
    assert session.ones(3).tolist() == [1, 1, 1]


def test_a_wait_can_time_out(session):
    with pytest.raises(TimeoutError):
        endless(session).wait(timeout=0.05)


@pytest.mark.parametrize("block", [float, arrayd.GPUArray.wait, lambda a: a.session.synchronize()])
def test_a_wait_lets_other_threads_run_and_answers_ctrl_c(session, block):
    total = endless(session)
    # Only a wait that has released the GIL lets this thread send the signal.
    interrupter = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)

    with pytest.raises(KeyboardInterrupt):
        interrupter.start()
        block(total)
    signal.signal(signal.SIGINT, previous)


def test_an_element_and_a_masked_fill_do_not_wait():
    output = run("""
a = session.zeros((3, 4))
never = arrayd.broadcast_to(session.asarray(numpy.ones(1000)), (2**45, 1000)).sum()
index = never.astype(int)
element = a[index, index]
a[a > never] = 1
try:
    element.wait(timeout=0.01)
except TimeoutError:
    print("pending", flush=True)
os._exit(0)  # An orderly exit would wait for the write.
""")

    assert output == "pending\n"


@pytest.mark.skipif(DEVICE != "cpu", reason="on a GPU the session waits to queue a long kernel")
def test_checks_behind_long_work_hold_up_no_other_stream():
    output = run("""
table = session.arange(4).wait()
with session.stream():
    index = numpy.broadcast_to(table, (10**13, 4)).max().reshape(1)
    picked = table[index] ** index
    target = session.zeros(4, int)
    target[index] = picked
    target += picked
print(session.ones(2).wait(20).tolist(), flush=True)
os._exit(0)
""")

    assert output == "[1.0, 1.0]\n"


def test_threads_share_a_session():
    totals = {}

    def work(number):
        x = arrayd.zeros(50)
        for _ in range(100):
            x += number
            totals[number] = x.sum().item()

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert totals == {number: 5000 * number for number in range(4)}


def run(script):
    prelude = (
        "import os, sys, numpy, arrayd\n"
        f"session = arrayd.connect('private', daemon_arguments=['--device', '{DEVICE}'])\n"
    )
    result = subprocess.run(
        [sys.executable, "-c", prelude + script], capture_output=True, text=True, timeout=120
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_a_forked_child_cannot_use_a_private_array_and_leaves_it_alone():
    output = run("""
import warnings; warnings.simplefilter("ignore")
a = session.arange(4)
if os.fork() == 0:
    try:
        a.sum().item()
    except Exception as error:
        print(error, flush=True)
    del a, session
    sys.exit()
assert os.wait()[1] == 0
print(a.sum().item())
""")

    assert "publish()" in output
    assert output.endswith("\n6\n")


def test_the_interpreter_exits_cleanly_with_work_outstanding():
    output = run("""
a = session.to_gpu_async(numpy.ones(3_000_000))
pending = (a + 1).get_async()
print("done")
""")

    assert output == "done\n"


def test_forked_workers_draw_their_own_numbers_unless_a_seed_was_given():
    script = """
import os, arrayd
for seed in None, 5:
    if seed:
        arrayd.random.seed(seed)
    for _ in range(2):
        if os.fork() == 0:
            print(arrayd.random.rand(), flush=True)
            raise SystemExit
        os.wait()
"""
    environment = {**os.environ, "ARRAYD_ADDRESS": "private"}

    draws = subprocess.check_output([sys.executable, "-c", script], env=environment).split()

    assert draws[0] != draws[1]
    assert draws[2] == draws[3]


def test_a_forked_pool_can_read_the_arrays_that_it_is_handed():
    output = run("""
import multiprocessing, warnings; warnings.simplefilter("ignore")
arrayd.set_default_session(session)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(float, (arrayd.arange(4).sum(),)).get(60))
""")

    assert output == "6.0\n"
