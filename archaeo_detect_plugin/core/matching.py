"""One-to-one matching of detections to recorded sites."""

from collections.abc import Sequence


def match(candidates: Sequence[Sequence[int]]) -> list[int | None]:
    """The known object that each detection hits, or None.

    `candidates` lists the objects that each detection may hit, nearest first, with the most
    confident detection first. A detection moves to another of its objects if that frees one for
    a later detection, but never loses its hit. So the first `n` results hold as many hits as any
    matching of the first `n` detections, and one pass scores every threshold.
    """
    hit: list[int | None] = [None] * len(candidates)
    holder: dict[int, int] = {}
    for detection in range(len(candidates)):
        reached_from: dict[int, int] = {}
        free = _nearest_free(detection, candidates, holder, reached_from)
        while free is not None:
            mover = reached_from[free]
            holder[free] = mover
            hit[mover], free = free, hit[mover]
    return hit


def _nearest_free(
    detection: int, candidates: Sequence[Sequence[int]], holder: dict[int, int], reached_from: dict[int, int]
) -> int | None:
    """Search breadth first for an unclaimed object, through the holders of claimed ones."""
    queue = [detection]
    for seeker in queue:
        for known in candidates[seeker]:
            if known not in reached_from:
                reached_from[known] = seeker
                if known not in holder:
                    return known
                queue.append(holder[known])
    return None
