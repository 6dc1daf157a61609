import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from archaeo_detect_plugin.core.grid import Window
from archaeo_detect_plugin.core.requests.detection import ObjectPieces
from archaeo_detect_plugin.geo.vector.stitching import stitched, traced


def numbered(mask):
    """Components joined side to side, numbered from 1."""
    labels = np.zeros(mask.shape, np.int32)
    for start in map(tuple, np.argwhere(mask)):
        number, waiting = labels.max() + 1, [start]
        for row, column in waiting:
            if (
                0 <= row < mask.shape[0]
                and 0 <= column < mask.shape[1]
                and mask[row, column]
                and not labels[row, column]
            ):
                labels[row, column] = number
                waiting += [(row + 1, column), (row - 1, column), (row, column + 1), (row, column - 1)]
    return labels


def blocks_of(mask, height, width):
    whole, padded = Window(0, 0, *mask.shape), np.pad(mask, (0, 1))
    for core in whole.split(height, width):
        rows, columns = core.within(whole)
        pieces = numbered(mask[rows, columns])
        count = pieces.max()
        found = ObjectPieces(
            numbers=pieces,
            classes=np.zeros(count, int),
            confidence=np.array(
                [np.nonzero(pieces == number + 1)[0].mean() + core.top for number in range(count)]
            ),
            relief_m=np.zeros(count),
            joins_right=padded[rows, core.right - 1] & padded[rows, core.right],
            joins_below=padded[core.bottom - 1, columns] & padded[core.bottom, columns],
        )
        if count or core.left % 2:
            yield traced(core, found if count else None)


@given(arrays(bool, (12, 11), fill=st.nothing()), st.integers(1, 12), st.integers(1, 11))
def test_blocks_of_any_size_give_the_same_polygons(mask, height, width):
    labels = numbered(mask)
    expected = sorted(
        (int((labels == number).sum()), round(np.nonzero(labels == number)[0].mean(), 6))
        for number in range(1, labels.max() + 1)
    )
    pieces = list(stitched(blocks_of(mask, height, width)))
    assert sorted((piece.outline.GetArea(), round(piece.confidence, 6)) for piece in pieces) == expected
    assert all(piece.outline.GetGeometryName() == "POLYGON" and piece.outline.IsValid() for piece in pieces)
