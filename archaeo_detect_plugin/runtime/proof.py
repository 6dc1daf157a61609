"""Proving an installed engine with a forward pass, on the CPU if its graphics card fails."""

from dataclasses import dataclass, replace
from pathlib import Path

from ..core.errors import UserError
from ..core.progress import Progress
from ..core.requests.self_check import CheckEngine
from ..core.system.devices import GPU_FAILED
from .client import Engine
from .pythons import python_in


@dataclass(frozen=True)
class Proof:
    torch: str
    build: str
    device: str
    gpu_failure: str = ""

    @property
    def on_cuda(self) -> bool:
        return self.device.startswith("CUDA")


def prove_engine(environment: Path, progress: Progress) -> Proof:
    progress.info("Checking that the engine can run a model.")
    with Engine(python_in(environment), progress) as engine:
        on_cpu = _proof(engine, "cpu")
        (environment / GPU_FAILED).unlink(missing_ok=True)
        try:
            return _proof(engine, "auto")
        except UserError as error:
            # A bad driver can end the whole process, so the engine cannot find this out at every start.
            (environment / GPU_FAILED).write_text(str(error), "utf-8")
            return replace(on_cpu, gpu_failure=str(error))


def _proof(engine: Engine, device: str) -> Proof:
    checked = engine.ask(CheckEngine(device))
    return Proof(checked.torch, checked.build, checked.device)
