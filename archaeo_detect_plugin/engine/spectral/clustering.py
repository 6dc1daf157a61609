"""The requests of archaeo:clustermap."""

import numpy as np
import torch

from ...core.messages import Message
from ..device import choose_device, on_device, on_host
from .kohonen import nearest, neighbour_distances, suggest_groups, train_map


def make_map(request: Message) -> Message:
    """`pixels` is (count, bands). Arrays come back as (rows, columns), and `neurons` with bands last."""
    fields = request.fields
    pixels = on_device(request.arrays["pixels"], choose_device(fields["device"]))
    rows, columns = fields["shape"]
    grid = train_map(pixels, rows, columns, fields["seed"])
    winners = nearest(pixels, grid.flatten(0, 1))
    error = float((pixels - grid.flatten(0, 1)[winners]).norm(dim=1).mean())
    grid, hits = grid.cpu(), winners.bincount(minlength=grid[..., 0].numel()).cpu()
    groups = suggest_groups(grid.flatten(0, 1), hits.float(), fields["groups"])
    planes = {"hits": hits, "groups": groups, "distances": neighbour_distances(grid)}
    arrays = {name: plane.reshape(fields["shape"]).numpy() for name, plane in planes.items()}
    return Message("mapped", {"quantisation_error": error}, {"neurons": grid.numpy(), **arrays})


def assign(request: Message) -> Message:
    """Each cell's neuron, counted from 1 along the map's rows. 0 for nodata."""
    device, values = choose_device(request.fields["device"]), request.arrays["values"]
    valid = np.isfinite(values[0])
    neurons = on_device(request.arrays["neurons"], device).flatten(0, 1)
    numbers = np.zeros(valid.shape, np.int32)
    numbers[valid] = on_host(nearest(on_device(values[:, valid], device).T, neurons).to(torch.int32)) + 1
    return Message("assigned", arrays={"neurons": numbers})
