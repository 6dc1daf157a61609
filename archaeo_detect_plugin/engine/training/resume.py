"""The state of a run after an epoch, from which a long run carries on after a stop."""

import hashlib
import json
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.torch import load, save

from ...core.messages import Message
from ...core.system.files import replacing
from .loop import Trainer


class SavedState:
    """It belongs to one request: another model, plan or ground starts afresh."""

    def __init__(self, path: Path, request: Message) -> None:
        self._path = path
        digest = hashlib.sha256(json.dumps([request.fields["card"], request.fields["plan"]]).encode())
        for array in request.arrays.values():
            digest.update(array.tobytes())
        self._request = digest.hexdigest()

    def history(self) -> list[dict[str, Any]]:
        """The records of the epochs that are done."""
        if not self._path.exists():
            return []
        with safe_open(self._path, "pt") as file:
            about = file.metadata()
        return json.loads(about["history"]) if about["request"] == self._request else []

    def save(self, trainer: Trainer, history: list[dict[str, Any]]) -> None:
        tensors = {f"network/{name}": tensor for name, tensor in trainer.network.state_dict().items()}
        for number, part in enumerate(trainer.optimiser.parts):
            for weight, state in part.state_dict()["state"].items():
                tensors |= {f"{number}/{weight}/{name}": tensor for name, tensor in state.items()}
        about = {"request": self._request, "history": json.dumps(history)}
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
