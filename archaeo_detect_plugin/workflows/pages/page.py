"""The parts of a page. Plain strings are escaped; only `Html` goes in as it is."""

import base64
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

import numpy as np

from ...geo.raster.pictures import png

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff }
body { max-width: 62em; margin: 2em auto; padding: 0 1em }
h2 { margin-top: 1.8em; border-bottom: 1px solid #ddd }
table { border-collapse: collapse; margin: 1em 0 }
th, td { padding: .25em .8em; border-bottom: 1px solid #e4e4e4; text-align: left }
figure { display: inline-block; margin: .5em 1em .5em 0; vertical-align: top }
figcaption { font-size: 13px; color: #555 }
img { image-rendering: pixelated; width: 150px; margin-right: 2px }
svg { font-size: 12px; max-width: 100% }
"""


class Html(str):
    """Markup that is already safe."""


def tag(name: str, *content: object, **attributes: object) -> Html:
    inside = "".join(part if isinstance(part, Html) else escape(str(part)) for part in content)
    pairs = "".join(
        f' {key.strip("_").replace("_", "-")}="{escape(str(value))}"' for key, value in attributes.items()
    )
    return Html(f"<{name}{pairs}>" if name == "img" else f"<{name}{pairs}>{inside}</{name}>")


def image(pixels: np.ndarray, description: str, **attributes: object) -> Html:
    return tag("img", src=data_url(pixels), alt=description, **attributes)


def data_url(pixels: np.ndarray) -> str:
    grey = len(pixels) == 3 and (pixels == pixels[0]).all()
    return f"data:image/png;base64,{base64.b64encode(png(pixels[:1] if grey else pixels)).decode()}"


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> Html:
    head = tag("tr", *(tag("th", cell) for cell in header))
    return tag("table", head, *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))


def score(value: float | None, interval: tuple[float, float] | None = None) -> str:
    if value is None:
        return "–"
    if interval is None:
        return f"{value:.3f}"
    return f"{value:.3f} ({interval[0]:.2f} to {interval[1]:.2f})"


def write_page(path: Path, title: str, *body: Html, style: str = "") -> None:
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    head = Html(
        f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{policy}">'
        f"<style>{_STYLE}{style}</style>"
    )
    page = tag(
        "html", tag("head", head, tag("title", title)), tag("body", tag("h1", title), *body), lang="en"
    )
    path.write_text(f"<!DOCTYPE html>\n{page}\n", "utf-8")
