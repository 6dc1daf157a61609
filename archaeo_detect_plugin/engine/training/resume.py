"""The state of a run after an epoch, from which a long run carries on after a stop."""

import hashlib
import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.torch import load, save

from ...core.requests.encoding import encode
from ...core.requests.training import EpochRecord, TrainModel
from ...core.system.files import replacing
from .loop import Trainer


class SavedState:
    """It belongs to one request: another model, plan or ground starts afresh."""

    def __init__(self, path: Path, request: TrainModel) -> None:
        self._path = path
        # The scratch folder and the time spent differ from one start to the next.
        message = encode(replace(request, tile_folder=Path(), seconds_spent=0))
        digest = hashlib.sha256(json.dumps(message.fields).encode())
        for array in message.arrays.values():
            digest.update(array.tobytes())
        self._request = digest.hexdigest()

    def history(self) -> list[EpochRecord]:
        """The records of the epochs that are done."""
        if not self._path.exists():
            return []
        with safe_open(self._path, "pt") as file:
            about = file.metadata()
        if about["request"] != self._request:
            return []
        return [EpochRecord(**record) for record in json.loads(about["history"])]

    def save(self, trainer: Trainer, history: list[EpochRecord]) -> None:
        tensors = {f"network/{name}": tensor for name, tensor in trainer.network.state_dict().items()}
        for number, part in enumerate(trainer.optimiser.parts):
            for weight, state in part.state_dict()["state"].items():
                tensors |= {f"{number}/{weight}/{name}": tensor for name, tensor in state.items()}
        about = {"request": self._request, "history": json.dumps([asdict(record) for record in history])}
        with replacing(self._path) as draft:
            draft.write_bytes(
                save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, about)
            )

    def restore(self, trainer: Trainer) -> None:
        weights = {}
        states: list[dict[int, dict[str, Any]]] = [{} for _ in trainer.optimiser.parts]
        for key, tensor in load(self._path.read_bytes()).items():
            owner, *names = key.split("/")
            if owner == "network":
                weights[names[0]] = tensor
            else:
                states[int(owner)].setdefault(int(names[0]), {})[names[1]] = tensor
        trainer.network.load_state_dict(weights)
        for part, state in zip(trainer.optimiser.parts, states, strict=True):
            part.load_state_dict({**part.state_dict(), "state": state})
