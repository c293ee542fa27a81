"""What the tests share. They run on the GPU if there is one."""

import subprocess
import sys
import textwrap
from contextlib import contextmanager

import hsdk
import numpy as np
import pytest

ON_GPU = '"cuda"' in hsdk.Graph().compile().to_json()
needs_gpu = pytest.mark.skipif(not ON_GPU, reason="needs a GPU")


def pipeline(shape, dtype, *stages, region=True, memory="device", **options):
    """A graph of stages between an inlet and an outlet, with those two."""
    graph = hsdk.Graph()
    source = graph.inlet("source", shape, dtype, memory=memory)
    members = [graph.add(f"stage{place}", it) for place, it in enumerate(stages)]
    sink = graph.outlet("sink")
    graph.chain(source, *members, sink)
    if region and members:
        graph.cuda_graph("work", members, **options)
    return graph, source, sink


def run(frames, *stages, **options):
    """The results, and the report."""
    graph, source, sink = pipeline(frames[0].shape, frames[0].dtype, *stages, **options)
    results = []
    with graph.start() as session:
        for frame in frames:
            source.send(frame)
            results.append(sink.receive().numpy())
    return results, session.report


def apply(frame, *stages, **options):
    return run([frame], *stages, **options)[0][0]


def noise(shape, dtype=np.float32, low=-4, high=4):
    return np.random.default_rng(7).uniform(low, high, shape).astype(dtype)


@contextmanager
def raises(code, *words):
    with pytest.raises(hsdk.Error) as error:
        yield error
    assert error.value.code == f"HSDK{code:04}" and all(word in str(error.value) for word in words), str(error.value)


def line_of(error):
    with open(error.value.filename) as file:
        return file.readlines()[error.value.lineno - 1].strip()


def python(program, **options):
    """Starts a program that has `hsdk`, `np`, and a graph that doubles what is sent."""
    prelude = """
        import threading, time, hsdk, numpy as np
        graph = hsdk.Graph()
        source, sink = graph.inlet("source", (4,), np.float32), graph.outlet("sink")
        double = graph.add("double", hsdk.Map(lambda x: x * 2))
        graph.chain(source, double, sink)
        graph.cuda_graph("work", double)
    """
    text = textwrap.dedent(prelude) + textwrap.dedent(program)
    return subprocess.Popen([sys.executable, "-uc", text], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)
