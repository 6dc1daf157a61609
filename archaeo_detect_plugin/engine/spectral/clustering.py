"""The requests of archaeo:clustermap."""

import numpy as np
import torch

from ...core.requests.base import Notify
from ...core.requests.spectral import FindNearestNeurons, KohonenMap, NearestNeurons, TrainKohonenMap
from ..device import choose_device, on_device, on_host, repeatable
from .kohonen import nearest, neighbour_distances, suggest_groups, train_map


@TrainKohonenMap.handler
@repeatable()
def train_kohonen_map(request: TrainKohonenMap, notify: Notify) -> KohonenMap:
    pixels = on_device(request.pixels, choose_device(request.device))
    shape = request.rows, request.columns
    grid = train_map(pixels, *shape, request.seed)
    neurons = grid.flatten(0, 1)
    winners = nearest(pixels, neurons)
    hits = winners.bincount(minlength=len(neurons)).cpu()
    groups = suggest_groups(neurons.cpu(), hits.float(), request.groups)
    return KohonenMap(
        neurons=grid.cpu().numpy(),
        hits=hits.reshape(shape).numpy(),
        distances=neighbour_distances(grid.cpu()).reshape(shape).numpy(),
        groups=groups.reshape(shape).numpy(),
        quantisation_error=float((pixels - neurons[winners]).norm(dim=1).mean()),
    )


@FindNearestNeurons.handler
def find_nearest_neurons(request: FindNearestNeurons, notify: Notify) -> NearestNeurons:
    device = choose_device(request.device)
    valid = np.isfinite(request.values[0])
    pixels = on_device(request.values[:, valid], device).T
    neurons = on_device(request.neurons, device).flatten(0, 1)
    numbers = np.zeros(valid.shape, np.int32)
    numbers[valid] = on_host(nearest(pixels, neurons).to(torch.int32)) + 1
    return NearestNeurons(numbers)
