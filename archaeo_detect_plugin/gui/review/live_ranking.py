"""Learning from each verdict: which candidates come next, and how many sites are left."""

import threading
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
from qgis.PyQt.QtCore import QObject, Qt, pyqtSignal

from ...core.errors import Cancelled
from ...core.similarity import COMPONENTS
from ...core.verdicts import ACCEPTED, REJECTED
from ...workflows.similar.candidates import CandidateDescriber, CandidateToRank, ComparisonSettings
from ...workflows.similar.ranking import rank
from ...workflows.similar.sites_left import sites_left, why_too_early
from .failures import reason_for
from .priority_writer import PriorityWriter
from .reviewed_layer import Review
from .thumbnail_loader import Stoppable

_FIRST_BATCH, _LARGEST_BATCH = 32, 256
NO_RANKING = "The order cannot follow your verdicts. {}"


class LiveRanking(QObject):
    """It ranks the `candidates`, which go by feature id, as a thread describes them in their order.

    `outlook` is a sentence for the user.
    """

    changed = pyqtSignal()
    _described = pyqtSignal(object)
    _failed = pyqtSignal(str)

    def __init__(
        self, review: Review, candidates: Mapping[int, CandidateToRank], settings: ComparisonSettings
    ) -> None:
        super().__init__()
        self._review, self._settings = review, settings
        self._candidates = dict(candidates)
        self._ids: list[int] = []
        self._vectors = np.zeros((0, COMPONENTS), np.float32)
        self._writer, self._progress = PriorityWriter(review), Stoppable()
        self._describer: CandidateDescriber | None = None
        self.is_describing = self._has_ranked = False
        self._failure = self.outlook = ""
        self._described.connect(self._take, Qt.ConnectionType.QueuedConnection)
        self._failed.connect(self._give_up, Qt.ConnectionType.QueuedConnection)
        review.judged.connect(self._learn_from)
        self._describe_more()
        self._rank()

    def save(self) -> None:
        """Write the priorities that the layer still lacks."""
        self._writer.finish()

    def stop(self) -> None:
        self._progress.stopped = True
        self.save()

    def _learn_from(self, feature_id: int) -> None:
        """An added site, or one from far down a long layer, is new. An undone one has gone."""
        if (candidate := self._review.to_rank(feature_id)) is None:
            self._candidates.pop(feature_id, None)
        elif feature_id not in self._candidates:
            self._candidates[feature_id] = candidate
            self._describe_more()
        self._rank()

    def _describe_more(self) -> None:
        if self.is_describing or self._failure:
            return
        described = set(self._ids)
        waiting = [feature_id for feature_id in self._candidates if feature_id not in described]
        waiting.sort(key=lambda feature_id: not self._review.verdict(feature_id))
        # Small at first, so that the order soon follows the verdicts.
        if batch := waiting[: min(max(_FIRST_BATCH, len(described)), _LARGEST_BATCH)]:
            self.is_describing = True
            arguments = batch, dict(self._candidates)
            threading.Thread(target=self._describe, args=arguments, daemon=True).start()

    def _describe(self, batch: list[int], candidates: Mapping[int, CandidateToRank]) -> None:
        """Runs off the main thread."""
        try:
            with suppress(Cancelled):
                if self._describer is None:
                    self._describer = CandidateDescriber(self._settings, candidates.values(), self._progress)
                vectors = self._describer.vectors([candidates[feature_id].wkb for feature_id in batch])
                self._described.emit((batch, vectors))
        except Exception as error:
            self._failed.emit(reason_for(error))

    def _take(self, described: tuple[list[int], np.ndarray]) -> None:
        if self._progress.stopped:
            return
        batch, vectors = described
        self._ids += batch
        self._vectors = np.concatenate([self._vectors, vectors])
        self.is_describing = False
        self._describe_more()
        if self.is_describing or self._vectors.any():
            self._rank()
            self.changed.emit()
        else:
            self._give_up("None of the candidates lies on the chosen raster.")

    def _give_up(self, reason: str) -> None:
        self.is_describing = False
        self._failure = self.outlook = NO_RANKING.format(reason)
        self.changed.emit()

    def _rank(self) -> None:
        if self._failure:
            return
        try:
            self._follow_verdicts()
        except Exception as error:
            self._give_up(reason_for(error))

    def _follow_verdicts(self) -> None:
        present = [index for index, feature_id in enumerate(self._ids) if feature_id in self._candidates]
        self._ids, self._vectors = [self._ids[index] for index in present], self._vectors[present]
        confidences = np.array([self._candidates[feature_id].confidence for feature_id in self._ids], float)
        verdicts = np.array([self._review.verdict(feature_id) for feature_id in self._ids], str)
        # Until the first verdict the order stays as it is. Once that is undone, it has to be put back.
        self._has_ranked |= bool(self._vectors[np.isin(verdicts, (ACCEPTED, REJECTED))].any())
        left = None
        if self._has_ranked:
            ranking = rank(self._vectors, confidences, verdicts)
            best_first = np.argsort(-ranking.priorities, kind="stable")
            self._review.put_in_order(np.array(self._ids)[best_first].tolist())
            self._writer.write_soon(dict(zip(self._ids, ranking.priorities.tolist(), strict=True)))
            left = sites_left(ranking.scores, confidences, verdicts)
        if self.is_describing:
            self.outlook = f"Comparing the candidates: {len(self._ids):,} of {len(self._candidates):,}."
        elif self._review.done == self._review.total:
            self.outlook = ""
        elif left and len(self._ids) < self._review.total:
            self.outlook = f"{left} That covers only the first {len(self._ids):,} candidates."
        else:
            self.outlook = str(left or why_too_early(confidences, verdicts))
