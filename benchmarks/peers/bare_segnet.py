"""Prints the rate in Mpx/s of SegNet's forward pass alone, channels-last, one patch at a time."""

import statistics
import timeit

import torch

from archaeo_detect_plugin.engine.networks.segnet import SegNet

network = SegNet(3, 3).eval().to(memory_format=torch.channels_last)
patch = torch.randn(1, 3, 256, 256).contiguous(memory_format=torch.channels_last)
with torch.inference_mode():
    seconds = timeit.repeat(lambda: network(patch), number=1, repeat=11)
print(256**2 / statistics.median(seconds) / 1e6)
