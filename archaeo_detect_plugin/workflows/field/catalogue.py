"""The printable catalogue of a field list."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...core.wording import count_of
from ..pages.page import Html, data_url, table, tag, write_page
from ..shared.thumbnails import Thumbnail, round_length
from .stops import FieldList, Overview, Stop

_STYLE = """
@page { margin: 12mm }
body { max-width: 50em; font-size: 13px }
section { break-inside: avoid; border-top: 2px solid #222; margin-top: 1em }
section h2 { margin: .3em 0; border: 0; font-size: 16px; overflow-wrap: anywhere }
section figure { margin: 0 6px 0 0 }
section table { margin: .3em 0 }
th, td { padding: .1em .7em .1em 0 }
.note { white-space: pre-wrap; overflow-wrap: anywhere; margin: .3em 0 }
.room { height: 75px; border: 1px solid #bbb; padding: 2px 6px; color: #888 }
.mark { paint-order: stroke; stroke: #fff; stroke-width: 3px; stroke-linejoin: round }
@media print { body { margin: 0; padding: 0 } }
"""
_SIDE, _MAP_SIDE = 195, 640
_PROFILE_LINES = (("#c00", "none"), ("#06c", "4 2"))


def write_catalogue(path: Path, listing: FieldList) -> None:
    stops = listing.stops
    introduction = (
        f"This list has {count_of(len(stops), 'candidate')}, best first. It shows where sites may lie, so "
        f"keep it confidential. Latitude and longitude are in WGS 84, and x and y in {listing.crs_name}. "
        "Height and volume are measured inside the outline, against the level of the surrounding ground. "
        "They are negative for a hollow."
    )
    overview = [_map(listing.overview, stops)] if listing.overview else []
    write_page(path, "Field list", tag("p", introduction), *overview, *map(_entry, stops), style=_STYLE)


def _map(overview: Overview, stops: Sequence[Stop]) -> Html:
    width, height = (
        _MAP_SIDE * side / max(overview.width_m, overview.height_m)
        for side in (overview.width_m, overview.height_m)
    )
    parts = [tag("rect", width=width, height=height, fill="#f4f4f4", stroke="#999")]
    if overview.picture is not None:
        parts.append(tag("image", href=data_url(overview.picture), width=width, height=height, opacity=0.7))
    labels: list[tuple[float, float]] = []
    for x, y in (overview.places * (width, height)).round(1).tolist():
        labels.append(label := _free_place(x, y, labels))
        parts += [
            tag("path", d=f"M{x} {y}L{label[0]} {label[1]}", stroke="#c00"),
            tag("circle", cx=x, cy=y, r=3, fill="#c00", stroke="#fff"),
        ]
    parts += [
        _text(str(stop.rank), x, y + 4, font_weight="bold")
        for stop, (x, y) in zip(stops, labels, strict=True)
    ]
    furniture = _scale_and_north(width, height, overview.width_m, overview.north)
    return tag(
        "svg",
        *parts,
        *furniture,
        viewBox=f"0 0 {width} {height}",
        width=width,
        role="img",
        aria_label="Overview map",
    )


def _free_place(x: float, y: float, taken: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """Sites lie in groups, and their numbers must not cover one another."""
    others = np.reshape(taken, (-1, 2))
    turns = np.arange(60)
    places = (x, y) + (14 + 0.8 * turns[:, None]) * np.column_stack(
        [np.cos(2.4 * turns - 0.8), np.sin(2.4 * turns - 0.8)]
    )
    free = next(
        (place for place in places if not (np.abs(others - place) < (19, 13)).all(1).any()), places[0]
    )
    return round(float(free[0]), 1), round(float(free[1]), 1)


def _entry(stop: Stop) -> Html:
    candidate, (x, y) = stop.candidate, stop.place
    digits = 6 if max(abs(x), abs(y)) <= 360 else 1
    facts = {
        "Latitude, longitude": stop.degrees and "{:.6f}, {:.6f}".format(*stop.degrees),
        "x, y": f"{x:.{digits}f}, {y:.{digits}f}",
        "Diameter": _measure(stop.diameter_m, ".1f", "m"),
        "Height": _measure(stop.height_m, ".2f", "m"),
        "Volume": _measure(stop.volume_m3, ".0f", "m³"),
        "Confidence": _measure(candidate.confidence, ".2f", ""),
    }
    title = " · ".join(filter(None, (stop.name, candidate.id, candidate.verdict)))
    return tag(
        "section",
        tag("h2", title),
        *(_figures(stop.thumbnail) if stop.thumbnail else ()),
        table(list(facts), [[value or "–" for value in facts.values()]]),
        *([tag("p", candidate.note, class_="note")] if candidate.note else ()),
        tag("div", "Notes", class_="room"),
    )


def _measure(value: float | None, form: str, unit: str) -> str:
    return "" if value is None else f"{value:{form}} {unit}"


def _figures(thumbnail: Thumbnail) -> list[Html]:
    outline = "".join(
        "M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in ring * _SIDE) for ring in thumbnail.outlines
    )
    figures = []
    for number, (title, pixels) in enumerate(thumbnail.pictures.items(), 1):
        parts = [tag("image", href=data_url(pixels), width=_SIDE, height=_SIDE)]
        if number == len(thumbnail.pictures):  # the others stay clear, to be judged without it
            parts.append(tag("path", d=outline, fill="none", stroke="#e6194b"))
        parts += _scale_and_north(_SIDE, _SIDE, thumbnail.side_m, thumbnail.north)
        figures.append(
            tag(
                "figure",
                tag("svg", *parts, width=_SIDE, height=_SIDE, role="img", aria_label=title),
                tag("figcaption", title),
            )
        )
    return [*figures, _profiles(thumbnail)] if thumbnail.profiles else figures


def _profiles(thumbnail: Thumbnail) -> Html:
    left, top, width, height = 44, 8, 180, _SIDE - 26
    low, high = thumbnail.height_range
    parts, legend = [tag("rect", x=left, y=top, width=width, height=height, fill="none", stroke="#bbb")], []
    for title, (colour, dashes) in zip(thumbnail.profiles, _PROFILE_LINES, strict=False):
        runs = thumbnail.profile_runs(title)
        path = "".join(
            "M" + "L".join(f"{left + x * width:.1f} {top + y * height:.1f}" for x, y in run) for run in runs
        )
        parts.append(
            tag("path", d=path, fill="none", stroke=colour, stroke_width=1.5, stroke_dasharray=dashes)
        )
        legend.append(tag("span", f"{'—' if dashes == 'none' else '- -'} {title} ", style=f"color:{colour}"))
    parts += [
        tag("text", f"{high:.1f}", x=left - 3, y=top + 6, text_anchor="end"),
        tag("text", f"{low:.1f}", x=left - 3, y=top + height, text_anchor="end"),
        tag(
            "text",
            f"Heights in m, over {thumbnail.side_m:.0f} m",
            x=left + width / 2,
            y=_SIDE - 4,
            text_anchor="middle",
        ),
    ]
    drawing = tag(
        "svg", *parts, width=left + width + 2, height=_SIDE, role="img", aria_label="Height profiles"
    )
    return tag("figure", drawing, tag("figcaption", *legend))


def _scale_and_north(width: float, height: float, width_m: float, north: float) -> list[Html]:
    metres = round_length(width_m / 3)
    length = round(width * metres / width_m, 1)
    label = f"{metres:g} m" if metres < 1000 else f"{metres / 1000:g} km"
    arrow = tag("path", d="M0 -10L5 8L0 4L-5 8Z", class_="mark"), _text("N", 0, 21)
    return [
        tag("rect", x=8, y=height - 11, width=length, height=3, class_="mark"),
        _text(label, 8 + length / 2, height - 16),
        tag("g", *arrow, transform=f"translate({width - 14} 16) rotate({north:.1f})"),
    ]


def _text(text: str, x: float, y: float, **attributes: object) -> Html:
    return tag("text", text, x=x, y=y, text_anchor="middle", class_="mark", **attributes)
