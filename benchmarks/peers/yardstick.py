"""Prints the yardstick in Mpx/s: stock ResNet-18 DeepLabv3+ in ONNX Runtime, one patch at a time."""

import io
import time
import warnings

import numpy as np
import onnxruntime
import segmentation_models_pytorch as smp
import torch

network = smp.DeepLabV3Plus("resnet18", encoder_weights=None, classes=4).eval()
patch = np.random.default_rng(0).random((1, 3, 256, 256), np.float32)
exported = io.BytesIO()
with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    torch.onnx.export(network, (torch.from_numpy(patch),), exported, input_names=["patch"], dynamo=False)  # type: ignore[arg-type]
session = onnxruntime.InferenceSession(exported.getvalue(), providers=["CPUExecutionProvider"])
seconds = []
for _ in range(100):
    started = time.perf_counter()
    session.run(None, {"patch": patch})
    seconds.append(time.perf_counter() - started)
print(256**2 / np.median(seconds) / 1e6)
