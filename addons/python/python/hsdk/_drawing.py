"""Draws a plan as SVG: a column for each partition, and a row for each operator."""

from graphlib import TopologicalSorter
from html import escape
from typing import Any

from ._errors import operator_of

_ROW, _BOX, _LETTER, _MARGIN = 72, 28, 7.3, 16


def _order(plan: dict[str, Any]) -> list[dict[str, Any]]:
    """Producers come first, and the members of a region together."""
    group = {it["name"]: (it["region"], None if it["region"] else it["name"]) for it in plan["operators"]}
    sorter = TopologicalSorter({it: () for it in group.values()})
    for edge in plan["edges"]:
        begins, ends = (group[operator_of(edge[it])] for it in ("from", "to"))
        sorter.add(ends, *{begins} - {ends})
    ranks = {it: rank for rank, it in enumerate(sorter.static_order())}
    return sorted(plan["operators"], key=lambda it: ranks[group[it["name"]]])


def _box(left: float, top: float, width: float, height: float, fill: str, label: str) -> str:
    frame = f'<rect x="{left}" y="{top}" width="{width}" height="{height}" rx="6" fill="{fill}" stroke="#667"/>'
    return frame + _text(left + 8, top + 18, label)


def _text(x: float, y: float, text: str) -> str:
    return f'<text x="{x}" y="{y}">{escape("".join(it if it.isprintable() else " " for it in text))}</text>'


def draw(plan: dict[str, Any]) -> str:
    operators, partitions = _order(plan), [it["name"] for it in plan["partitions"]]
    carried = {f"{it['name']}.{port['name']}": port["carries"] for it in operators for port in it["outputs"]}
    regions = {it["name"]: it["members"] for it in plan["regions"] if it["cuda_graph"]}
    labels = [*(it["name"] for it in operators), *carried.values(), *(f"cuda_graph {it}" for it in [*regions, *partitions])]
    width = round(_LETTER * max(map(len, labels), default=0)) + 2 * _MARGIN
    column = width + 5 * _MARGIN
    corners, y = {}, 44
    for place, it in enumerate(operators):
        y += _BOX if it["region"] and (place == 0 or operators[place - 1]["region"] != it["region"]) else 0
        corners[it["name"]], y = (partitions.index(it["partition"]) * column + 3 * _MARGIN, y), y + _ROW

    parts = [_box(place * column + 1, 1, column - 8, y - 22, "#f6f6f8", it) for place, it in enumerate(partitions)]
    for name, members in regions.items():
        (left, top), (_, bottom) = min(map(corners.__getitem__, members)), max(map(corners.__getitem__, members))
        parts.append(_box(left - 8, top - _BOX, width + 16, bottom - top + 2 * _BOX + 8, "#e2f2d9", f"cuda_graph {name}"))
    for edge in plan["edges"]:
        (x, top), (to_x, bottom) = (corners[operator_of(edge[it])] for it in ("from", "to"))
        if x == to_x and bottom - top > _ROW + _BOX:
            path = f"M{x} {top + 20}C{x - 44} {top + 20} {x - 44} {bottom + 8} {x} {bottom + 8}"
        else:
            path = f"M{x + 4} {top + _BOX}C{x + 4} {bottom} {to_x + 4} {bottom - _BOX} {to_x + 4} {bottom}"
        dashes = "" if edge["when_full"] == "wait" else ' stroke-dasharray="4"'
        parts.append(f'<path d="{path}" fill="none" stroke="#334" marker-end="url(#hsdk-arrow)"{dashes}/>')
    for it in operators:
        x, top = corners[it["name"]]
        parts.append(_box(x, top, width, _BOX, "#fff", it["name"]))
        sent = dict.fromkeys(carried[edge["from"]] for edge in plan["edges"] if operator_of(edge["from"]) == it["name"])
        parts += [_text(x + 12, top + _BOX + 22 + 12 * line, text) for line, text in enumerate(sent)]
    arrow = '<marker id="hsdk-arrow" markerWidth="8" markerHeight="8" refX="8" refY="4" orient="auto"><path d="M0 0L8 4L0 8z"/></marker>'
    size = f'width="{len(partitions) * column}" height="{y - 20}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="monospace" font-size="12">{arrow}{"".join(parts)}</svg>'
