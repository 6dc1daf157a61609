"""Line plots as inline SVG. QGIS does not always ship matplotlib."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle

from ...core.card import COLOURS
from .page import Html, tag

Point = tuple[float, float]
_LEFT, _TOP, _WIDTH, _HEIGHT = 50, 10, 380, 230


def line_plot(
    series: Mapping[str, Sequence[Point]],
    x_label: str,
    y_label: str,
    caption: str,
    x_most: float | None = None,
    y_most: float | None = None,
    mark: Point | None = None,
) -> Html:
    """Both axes start at zero. `mark` gets a ring."""
    points = [point for line in series.values() for point in line] or [(1, 1)]
    x_ticks = _ticks(x_most or max(5, *(x for x, _ in points)))
    y_ticks = _ticks(y_most or max(y for _, y in points) or 1)

    def place(x: float, y: float) -> Point:
        return round(_LEFT + _WIDTH * x / x_ticks[-1], 1), round(_TOP + _HEIGHT * (1 - y / y_ticks[-1]), 1)

    bottom, parts = _TOP + _HEIGHT, []
    for tick in x_ticks:
        x, _ = place(tick, 0)
        parts += [
            tag("path", d=f"M{x} {_TOP}V{bottom}", stroke="#e4e4e4"),
            tag("text", f"{tick:g}", x=x, y=bottom + 16, text_anchor="middle"),
        ]
    for tick in y_ticks:
        _, y = place(0, tick)
        parts += [
            tag("path", d=f"M{_LEFT} {y}h{_WIDTH}", stroke="#e4e4e4"),
            tag("text", f"{tick:g}", x=_LEFT - 6, y=y + 4, text_anchor="end"),
        ]
    parts.append(tag("text", x_label, x=_LEFT + _WIDTH / 2, y=bottom + 34, text_anchor="middle"))
    parts.append(
        tag(
            "text", y_label, transform=f"translate(12 {_TOP + _HEIGHT / 2}) rotate(-90)", text_anchor="middle"
        )
    )
    legend = []
    for (name, line), colour in zip(series.items(), cycle(COLOURS)):
        # The first point is repeated so that a line of one point shows as a dot.
        path = " ".join("{},{}".format(*place(*point)) for point in [*line[:1], *line])
        parts.append(
            tag(
                "polyline",
                points=path,
                fill="none",
                stroke=colour,
                stroke_width=2 if len(line) > 1 else 7,
                stroke_linecap="round",
            )
        )
        legend += [tag("span", " ■ ", style=f"color:{colour}"), name]
    if mark:
        x, y = place(*mark)
        parts.append(tag("circle", cx=x, cy=y, r=6, fill="none", stroke="#000", stroke_width=1.5))
    picture = tag(
        "svg", *parts, width=_LEFT + _WIDTH + 15, height=bottom + 42, role="img", aria_label=caption
    )
    return tag(
        "figure",
        picture,
        tag("figcaption", caption, tag("div", *legend)),
        style=f"max-width:{_LEFT + _WIDTH + 15}px",
    )


def _ticks(most: float) -> list[float]:
    unit = 10 ** math.floor(math.log10(most / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10) if most / (unit * factor) <= 6)
    return [step * index for index in range(math.ceil(most / step - 1e-9) + 1)]
