"""Mounds and pits by turns, and a layer of candidates whose confidence cannot tell them apart."""

from tests import landscape, support

SITES = tuple(
    landscape.Site(("barrow", "bomb_crater")[number % 2], 30 + number % 4 * 45, 30 + number // 4 * 45, 7, 1.2)
    for number in range(12)
)


def heights():
    return landscape.heights(SITES, 300, 400)


def write_candidates(path, changes=None, crs=landscape.CRS):
    """`changes` gives attributes by row number. The first row is the most confident."""
    rows = [
        (
            support.box(site.east - 6, site.south - 6, 12, 12),
            {"class": "site", "confidence": 0.9 - number / 100, "truth": site.name},
        )
        for number, site in enumerate(SITES)
    ]
    for number, attributes in (changes or {}).items():
        rows[number][1].update(attributes)
    return support.write_layer(path, rows, crs)
