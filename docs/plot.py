"""Draws performance.svg: bench --json --torch | python3 docs/plot.py > docs/performance.svg"""

import json
import sys

import matplotlib.pyplot as plt

PIPELINES = ["edges", "preprocess", "exposure"]
PIXELS = 1920 * 1080
# A bar shows the fastest variant whose name begins so.
BARS = {
    "hand_graph": ("four kernels in a graph, by hand", "0.75"),
    "torch_compile": ("torch.compile in a graph", "0.55"),
    "hand_fused": ("one kernel, fused by hand", "0.3"),
    "fused": ("hsdk, four operators in safe Rust", "#1f6feb"),
}

rows = [row for row in map(json.loads, sys.stdin) if row["size"] == PIXELS]


def fastest(case: str, prefix: str) -> float:
    return min(row["median_us"] for row in rows if row["case"] == case and row["variant"].startswith(prefix))


plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "hsdk", "font.family": "sans-serif"})
figure, axes = plt.subplots(figsize=(7, 3.8), layout="constrained")
for place, (prefix, (label, colour)) in enumerate(BARS.items()):
    heights = [group + 0.2 * (place - 1.5) for group in range(len(PIPELINES))]
    bars = axes.barh(heights, [fastest(case, prefix) for case in PIPELINES], 0.19, color=colour, label=label)
    axes.bar_label(bars, fmt="%.1f", padding=3)

axes.set_yticks(range(len(PIPELINES)), PIPELINES)
axes.invert_yaxis()
axes.set(xlabel="µs for a 1080p frame")
axes.spines[["top", "right"]].set_visible(False)
figure.legend(loc="outside upper center", ncols=2, frameon=False)
figure.savefig(sys.stdout, format="svg", metadata={"Date": None, "Creator": None})
