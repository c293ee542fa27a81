"""Rules, options, plans and reports."""

import json
import pickle
from xml.etree import ElementTree

import hsdk
import numpy as np
import pytest
from kit import apply, line_of, needs_gpu, noise, pipeline, raises, run

SAME = hsdk.Map(lambda x: x + 0)

MISTAKES = [
    (102, lambda it: it.connect("b", "nobody")),
    (102, lambda it: it.connect("a.nothing", it.outlet("more"))),
    (102, lambda it: it.add("a", SAME)),
    (102, lambda it: it.cuda_graph("work", "nobody")),
    (103, lambda it: it.connect("sink", it.outlet("more"))),
    (104, lambda it: it.add("lonely", SAME)),
    (105, lambda it: it.connect("source", "b")),
    (106, lambda it: it.chain(it.add("c", SAME), it.add("d", SAME), "c")),
    (109, lambda it: it.connect("b", it.outlet("more"), queue_depth=0)),
    (110, lambda it: it.connect("b", it.outlet("more"), when_full="never")),
    (110, lambda it: it.add("plain", lambda x: x)),
    (110, lambda it: it.inlet("flags", (4,), bool)),
    (201, lambda it: it.cuda_graph("work", "b", "sink")),
    (202, lambda it: it.cuda_graph("work")),
    (203, lambda it: (it.cuda_graph("one", "a"), it.cuda_graph("other", "a", "b"))),
    (206, lambda it: it.cuda_graph("work", "a", slots=0)),
    (206, lambda it: it.cuda_graph("work", "a", limit=3)),
    (260, lambda it: (it.partition("p", "source", "a"), it.partition("q", "b", "sink"), it.cuda_graph("work", "a", "b"))),
    (110, lambda it: it.bind("main", wait="never")),
    (110, lambda it: it.bind("main", sms="many")),
    (401, lambda it: it.bind("nowhere", wait="spin")),
]


@pytest.mark.parametrize(("code", "mistake"), MISTAKES)
def test_a_mistake_has_its_code_and_its_line(code, mistake):
    graph = hsdk.Graph()
    graph.chain(graph.inlet("source", (4,), np.float32), graph.add("a", SAME), graph.add("b", SAME), graph.outlet("sink"))
    with raises(code) as error:
        mistake(graph)
        graph.compile()
    assert (error.value.filename, error.value.lineno) == (__file__, mistake.__code__.co_firstlineno)
    assert pickle.loads(pickle.dumps(error.value)).diagnostics == error.value.diagnostics


def test_independent_mistakes_are_told_together():
    graph = hsdk.Graph()
    graph.add("lonely", SAME)
    graph.connect(graph.inlet("source"), "nobody")
    with pytest.raises(hsdk.Error) as error:
        graph.compile()
    first, second = error.value.diagnostics
    assert (first.code, second.code, second.lineno - first.lineno) == ("HSDK0104", "HSDK0102", 1)


def test_an_edge_is_blamed_for_its_option():
    graph = hsdk.Graph()
    graph.cuda_graph("work", graph.add("a", SAME))
    graph.connect(graph.inlet("source", (4,), np.float32), "a", when_full="drop_oldest")
    with raises(234) as error:
        graph.compile()
    assert "drop_oldest" in line_of(error)


def test_a_bad_option_is_named():
    for name, value in [("backend", "tpu"), ("stall_timeout", -1), ("run_ahead", 0), ("colour", 1)]:
        with raises(110, name):
            hsdk.Graph().compile(**{name: value})


@pytest.mark.parametrize("options", [{"fuse": False}, {"slots": 3}, {"resident": True}, {"profile": "real_time"}])
def test_each_kind_of_region_gives_the_same(options):
    frames = [noise(4) + it for it in range(7)]
    results, _ = run(frames, hsdk.Upload(), hsdk.Map(lambda x: x * 3), hsdk.Download(), memory="pinned", **options)
    np.testing.assert_array_equal(results, np.array(frames) * 3)


def test_a_region_repeats_until_its_flag_is_raised():
    guess, done = hsdk.State(np.ones(2, np.float32)), hsdk.Flag()

    def refine(square):
        old = hsdk.where((done.trips == 0) & (hsdk.iteration() == 0), 1, guess.value)
        guess.value = (old + square / old) / 2
        done.value = (abs(guess.value - old) < 1e-4).all()
        return guess.value

    graph, source, sink = pipeline((2,), np.float32, hsdk.Map(refine), repeat=2, until=done, limit=5)
    with graph.start():
        source.send(np.float32([9, 16]))
        assert (roots := sink.receive()).numpy().tolist() == [3, 4] and not roots.is_at_limit
        source.send(np.float32([9, 1e12]))
        assert sink.receive().is_at_limit


def test_a_region_is_skipped_unless_its_flag_is_raised():
    is_wanted = hsdk.Flag()

    def judge(x):
        is_wanted.value = x[0] > 0
        return x

    graph, source, sink = pipeline((1,), np.float32, hsdk.Map(judge), SAME, region=False)
    graph.cuda_graph("work", "stage1", only_if=is_wanted)
    with graph.start() as session:
        for number in (1, -2, 3):
            source.send(np.float32([number]))
    assert [it.numpy()[0] for it in sink] == [1, 3]
    assert session.report.region("work").skipped == 1


def test_a_map_without_inputs_is_a_source():
    count = hsdk.State(0)

    def tick():
        count.value += 1
        return count.value

    graph = hsdk.Graph()
    graph.chain(graph.add("tick", hsdk.Map(tick, period=0.001, complete_after=3)), sink := graph.outlet("sink"))
    graph.cuda_graph("work", "tick")
    with graph.start():
        assert [it.numpy().item() for it in sink] == [1, 2, 3]


def test_partitions_reach_the_plan_and_the_report():
    graph, source, sink = pipeline((4,), np.float32, SAME)
    graph.partition("fast & <wide>", "stage0", wait="spin")
    graph.auto_partition_remaining()
    graph.region("timed", "stage0", latency_budget=10)
    plan = graph.compile(timing=True)
    assert {it["name"]: it["wait"] for it in json.loads(plan.to_json())["partitions"]}["fast & <wide>"] == "spin"
    assert all("stage0" in it for it in (str(plan), plan.to_dot(), plan.to_mermaid()))
    texts = {it.text for it in ElementTree.fromstring(plan._repr_svg_()).findall("{*}text")}
    assert {"fast & <wide>", "cuda_graph work", "source", "stage0", "sink", "f32[4] device"} <= texts
    with plan.start() as session:
        source.send(noise(4))
        sink.receive()
    report = session.report
    assert (report.outcome, report.budgets[0].passes, json.loads(report.to_json())["version"]) == ("completed", 1, 1)
    assert "stage0" in str(report)
    with raises(110, "only once"):
        plan.start()


def test_the_host_has_no_green_contexts():
    graph, _, _ = pipeline((4,), np.float32, SAME)
    graph.bind("main", sms=16)
    with raises(308, "SMs"):
        graph.compile(backend="host")


@needs_gpu
def test_a_partition_gets_its_green_context():
    graph, source, sink = pipeline((4,), np.float32, SAME)
    graph.partition("all", "source", "stage0", "sink", sms=16)
    plan = graph.compile()
    assert json.loads(plan.to_json())["partitions"][0]["granted_sms"] == 16
    with plan.start():
        source.send(noise(4))
        np.testing.assert_array_equal(sink.receive(), noise(4))


def test_an_empty_frame_passes():
    assert apply(noise((0, 3)), SAME, region=False).shape == (0, 3)


def test_cures_are_in_python():
    with raises(201, "`hsdk.Map`"):
        apply(noise(4), hsdk.Function(str))
    with raises(222, "`(1,)`"):
        apply(noise(()), SAME)
    with raises(110, "`slots`: 'str'"):
        apply(noise(4), SAME, slots="2")
