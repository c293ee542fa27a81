"""How runs begin and end, and how they share the interpreter."""

import re
import runpy
import signal
import threading
import time
from pathlib import Path

import hsdk
import numpy as np
import pytest
from kit import noise, pipeline, python, raises

SAME = hsdk.Map(lambda x: x + 0)


def test_the_programs_of_the_manual_print_what_it_says(capsys, tmp_path):
    manual = Path(__file__).parents[3] / "docs" / "python.md"
    if not manual.exists():
        pytest.skip("needs the manual")
    programs = re.findall(r"^```python\n(.*?)^```", manual.read_text(), re.MULTILINE | re.DOTALL)
    assert len(programs) >= 4
    for program in programs:
        (tmp_path / "program.py").write_text(program)
        runpy.run_path(str(tmp_path / "program.py"))
        assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*  # (.*)", program)


def test_leaving_the_block_loses_no_frame():
    graph, source, sink = pipeline((1,), np.int32, SAME)
    with graph.start() as session:
        for number in range(10):
            source.send(np.int32([number]))
    assert [it.numpy()[0] for it in sink] == list(range(10))
    assert session.report.outcome == "completed"
    with pytest.raises(EOFError):
        source.send(np.int32([0]))


def test_leaving_it_with_an_array_in_hand_does_not_hang():
    graph, source, sink = pipeline((1,), np.int32, hsdk.Download())
    session = graph.start()
    for number in range(3):
        source.send(np.int32([number]))
    held = np.from_dlpack(sink.receive())
    with pytest.warns(RuntimeWarning, match="have not reached `sink`"):
        session.close()
    assert (held.tolist(), session.report.outcome) == ([0], "cut_short")
    with raises(309, "have not reached `sink`"):
        list(sink)


@pytest.mark.parametrize("reads", [0, 1, 150, 300])
def test_closing_beside_another_reader_loses_and_reorders_nothing(reads):
    graph, source, sink = pipeline((1,), np.int32, hsdk.Download())
    seen, is_closed = [], threading.Event()

    def read():
        for _ in range(reads):
            held = np.from_dlpack(sink.receive())
            seen.append(held.item())
            time.sleep(0.8 if len(seen) == 1 else 0)
            del held
        is_closed.wait()

    with graph.start():
        reader = threading.Thread(target=read, daemon=True)
        reader.start()
        for number in range(sent := min(reads + 10, 300)):
            source.send(np.int32([number]))
    is_closed.set()
    reader.join()
    assert seen + [it.numpy()[0] for it in sink] == list(range(sent))


def test_an_array_in_hand_is_an_error_beside_other_threads_too():
    graph, source, sink = pipeline((1,), np.int32, hsdk.Download())
    is_over = threading.Event()
    threading.Thread(target=is_over.wait, daemon=True).start()
    with graph.start(stall_timeout=0.3):
        for number in range(2):
            source.send(np.int32([number]))
        held = np.from_dlpack(sink.receive())
        with raises(309, "slots=2"):
            sink.receive()
        del held
    is_over.set()


@pytest.mark.parametrize("end", ["stop", "close", "wait"])
def test_an_operator_cannot_wait_for_its_own_session(end):
    graph, source, sink = pipeline((4,), np.float32, hsdk.Function(lambda _: getattr(session, end)()), region=False)
    with graph.start() as session:
        source.send(noise(4))
        with raises(310, "request_stop"):
            sink.receive()


def test_an_exception_stops_it_and_it_can_be_started_again():
    graph, source, sink = pipeline((4,), np.float32, SAME)
    with raises(110, "has not been started"):
        source.send(noise(4))
    with pytest.raises(KeyError), graph.start() as session:
        with raises(110, "still running"):
            graph.start()
        raise KeyError
    assert session.report.outcome == "stopped"
    with graph.start():
        source.send(noise(4))
        np.testing.assert_array_equal(sink.receive(), noise(4))


def test_waits_release_the_gil():
    graph, source, sink = pipeline((1,), np.int32, hsdk.Function(lambda x: x.numpy() + 1, hsdk.Tensor()), region=False)

    def produce():
        for number in range(300):
            source.send(np.int32([number]))
        source.close()

    with graph.start() as session:
        threading.Thread(target=produce).start()
        waiter = threading.Thread(target=session.wait)
        waiter.start()
        assert [it.numpy()[0] for it in sink] == list(range(1, 301))
    waiter.join()


def test_a_wait_may_time_out_and_the_run_goes_on():
    graph, source, sink = pipeline((4,), np.float32, SAME)
    with graph.start(stall_timeout=0.2) as session:
        for wait in (sink.receive, session.wait):
            with pytest.raises(TimeoutError):
                wait(timeout=1)
        with pytest.raises(TimeoutError):
            for _ in range(100):
                source.send(noise(4), timeout=0.1)
        assert sink.receive().shape == (4,)


def test_a_hopeless_wait_is_an_error_in_spite_of_numpys_threads():
    program = python("""
        np.ones((300, 300)) @ np.ones((300, 300))
        with graph.start(stall_timeout=0.3):
            sink.receive()
    """)
    assert "hsdk.Error: [HSDK0309]" in program.communicate(timeout=60)[1]


@pytest.mark.parametrize("wait", ["sink.receive()", "session.wait()", "while True: source.send(np.ones(4, 'f4'))"])
def test_ctrl_c_ends_a_wait(wait):
    program = python(
        f"""
        with graph.start(stall_timeout=1000) as session:
            threading.Timer(0.3, print).start()
            {wait}
        """,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    program.stdout.readline()
    program.send_signal(signal.SIGINT)
    assert program.communicate(timeout=60)[1].endswith("KeyboardInterrupt\n")


@pytest.mark.parametrize(
    "program",
    [
        "graph.start(); source.send(np.ones(4, 'f4')); source.send(np.ones(4, 'f4')); held = sink.receive().__dlpack__()",
        "graph.start(); threading.Thread(target=list, args=[sink], daemon=True).start(); time.sleep(0.2)",
        "graph.chain(graph.add('s', hsdk.Source(iter(int, 1))), graph.add('f', hsdk.Function(str))); graph.start(); time.sleep(0.2)",
        "import os, sys, warnings; graph.start(); warnings.simplefilter('ignore'); sys.exit(os.wait()[1] if os.fork() else 0)",
    ],
)
def test_the_interpreter_exits_cleanly_with_a_graph_running(program):
    running = python(program)
    assert (running.communicate(timeout=60)[1], running.returncode) == ("", 0)


@pytest.mark.parametrize("work", ["pass", "time.sleep(0.001)"])
def test_it_exits_under_an_operator_that_never_returns(work):
    program = python(f"""
        def stuck(_):
            began.set()
            while True:
                {work}
        began = threading.Event()
        graph.chain(graph.add("s", hsdk.Source([0])), graph.add("stuck", hsdk.Function(stuck)))
        graph.start(stall_timeout=0.2)
        began.wait()
    """)
    assert ("[HSDK0312]" in program.communicate(timeout=60)[1], program.returncode) == (True, 0)


def test_a_failure_that_is_never_asked_for_is_printed():
    program = python("""
        failed = threading.Event()
        graph.chain(graph.add("s", hsdk.Source([0])), graph.add("f", hsdk.Function(lambda x: failed.set() or 1 / x)))
        graph.start()
        failed.wait()
    """)
    assert "ZeroDivisionError" in program.communicate(timeout=60)[1]
