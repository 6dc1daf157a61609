"""The loop that most people would write: stock ResNet-18 DeepLabv3+, Adam, random crops.

Arguments: a folder of train_*.npz (image, labels) and test.npz (image), and the minutes to train.
It leaves predicted.npy there. The clock covers training only.
"""

import sys
import time
from pathlib import Path

import numpy as np
import segmentation_models_pytorch as smp
import torch

SIDE, BATCH = 256, 4
folder, minutes = Path(sys.argv[1]), float(sys.argv[2])
scenes = [dict(np.load(path)) for path in sorted(folder.glob("train_*.npz"))]
sizes = np.array([scene["labels"].size for scene in scenes])
rng = np.random.default_rng(0)
torch.manual_seed(0)
network = smp.DeepLabV3Plus(
    "resnet18", encoder_weights=None, classes=max(int(scene["labels"].max()) for scene in scenes) + 1
)
optimiser = torch.optim.Adam(network.parameters())


def as_input(images: np.ndarray) -> torch.Tensor:
    return (torch.from_numpy(images).float() / 255 - 0.5) / 0.25


def crop() -> tuple[np.ndarray, np.ndarray]:
    scene = scenes[rng.choice(len(scenes), p=sizes / sizes.sum())]
    top, left = (rng.integers(side - SIDE + 1) for side in scene["labels"].shape)
    rows, columns = slice(top, top + SIDE), slice(left, left + SIDE)
    return scene["image"][:, rows, columns], scene["labels"][rows, columns]


deadline, steps = time.monotonic() + 60 * minutes, 0
while time.monotonic() < deadline:
    images, labels = map(np.stack, zip(*(crop() for _ in range(BATCH)), strict=True))
    optimiser.zero_grad()
    torch.nn.functional.cross_entropy(network(as_input(images)), torch.from_numpy(labels).long()).backward()
    optimiser.step()
    steps += 1

image = np.load(folder / "test.npz")["image"]
rows, columns = image.shape[1:]
padded = np.pad(image, ((0, 0), (0, -rows % SIDE), (0, -columns % SIDE)), "reflect")
predicted = np.zeros(padded.shape[1:], np.uint8)
with torch.inference_mode():
    for top in range(0, rows, SIDE):
        for left in range(0, columns, SIDE):
            window = np.s_[top : top + SIDE, left : left + SIDE]
            predicted[window] = network.eval()(as_input(padded[(None, ..., *window)]))[0].argmax(0).numpy()
np.save(folder / "predicted.npy", predicted[:rows, :columns])
print(steps)
