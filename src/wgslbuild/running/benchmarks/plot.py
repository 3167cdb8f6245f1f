"""Benchmark results as an SVG bar chart, with each case's variants side by side."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from wgslbuild.running.benchmarks.measurement import Measurement, format_seconds, format_tunables

_ROW, _MARGIN, _BAR, _FIGURES, _CHARACTER = 22, 16, 360, 260, 7.3
_CHOSEN, _OTHER = "#1a7f37", "#8c959f"


def plot(measurements: Sequence[Measurement]) -> bytes:
    cases: dict[str, list[tuple[str, Measurement]]] = {}
    for timed in measurements:
        title = f"{timed.package} {timed.case} on {timed.adapter['name']}"
        rows = cases.setdefault(f"{title} ({timed.adapter['engine']})", [])
        rows.append((timed.variant, timed))
        if best := timed.tuning and timed.tuning.best:
            rows.append((f"{timed.variant} {format_tunables(best.tunables)}", best))
    longest = max(len(label) for rows in cases.values() for label, _ in rows)
    left = 2 * _MARGIN + round(longest * _CHARACTER)
    width = max(left + _BAR + _FIGURES, 2 * _MARGIN + round(max(map(len, cases)) * _CHARACTER))
    height = _ROW * sum(len(rows) + 2 for rows in cases.values()) + _MARGIN
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", width=str(width), height=str(height))
    svg.set("style", "font: 12px monospace")
    _add(svg, "title", "The median time of each variant. Shorter is faster.")
    _add(svg, "rect", width=width, height=height, fill="white")
    y = _MARGIN
    for title, rows in cases.items():
        y += _ROW
        _add(svg, "text", title, x=_MARGIN, y=y - 6, style="font-weight: bold")
        slowest = max(timed.median for _, timed in rows)
        for label, timed in rows:
            length = max(1, round(_BAR * timed.median / slowest))
            figures = [format_seconds(timed.median)]
            figures += (f"{rate:.4g} {unit}" for _, unit, rate in timed.rates[:1])
            if timed.chosen:
                figures.append("chosen")
            fill = _CHOSEN if timed.chosen else _OTHER
            _add(svg, "text", label, x=_MARGIN, y=y + 14)
            _add(svg, "rect", x=left, y=y + 2, width=length, height=_ROW - 6, fill=fill)
            _add(svg, "text", ", ".join(figures), x=left + length + 8, y=y + 14)
            y += _ROW
        y += _ROW
    indent(svg)
    return f"{tostring(svg, 'unicode')}\n".encode()


def _add(parent: Element, tag: str, text: str = "", **attributes: object) -> None:
    element = SubElement(parent, tag, {name: str(value) for name, value in attributes.items()})
    element.text = "".join(filter(str.isprintable, text))  # XML cannot hold control characters
