from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from archaeo_detect_plugin.core.card import InputRecipe, SiteClass, read_card
from archaeo_detect_plugin.core.errors import UserError
from archaeo_detect_plugin.core.grid import Window
from archaeo_detect_plugin.core.requests.base import FractionDone
from archaeo_detect_plugin.core.requests.training import EpochRecord, TrainModel
from archaeo_detect_plugin.core.training import TrainingPlan
from archaeo_detect_plugin.core.training_tiles import IGNORE, TileStore, tiles_touching
from archaeo_detect_plugin.core.validation_split import Split
from archaeo_detect_plugin.engine.model_file import load_model, new_network, save_model
from archaeo_detect_plugin.engine.networks import encoder_of, head_of, segnet
from archaeo_detect_plugin.engine.simulation.landscape import simulate
from archaeo_detect_plugin.engine.training import job
from archaeo_detect_plugin.engine.training import schedule as schedules
from archaeo_detect_plugin.engine.training.dataset import Dataset
from archaeo_detect_plugin.engine.training.first_weights import starting_network
from archaeo_detect_plugin.engine.training.patches.labelled import BalancedPatches, UnlabelledPatches
from archaeo_detect_plugin.engine.training.patches.papers import FixedPatches, object_places, random_places
from archaeo_detect_plugin.engine.training.recipes import trainer_for
from tests.engine.inputs import BUNDLED

CPU = torch.device("cpu")


def request_for(folder, card, **plan):
    """Training ground is dark with bright squares; validation ground is all 10,000."""
    store, tiles = TileStore(folder, 1, 64), tiles_touching(0, Window(0, 0, 256, 256), 64)
    is_training = np.array([tile.row > 0 or tile.column > 0 for tile in tiles])
    labels = np.zeros((64, 64), np.uint8)
    labels[20:30, 20:30] = 1
    for tile, trains in zip(tiles, is_training, strict=True):
        store.write(tile, (labels if trains else labels + 1e4)[None], labels)
    amounts = np.tile(np.bincount(labels.ravel(), minlength=len(card.classes) + 1), (len(tiles), 1))
    split = Split(tiles[1:], [(0, tiles[0].window)])
    return TrainModel(card, TrainingPlan(str(folder / "model"), **plan), folder, tiles, amounts, split)


@pytest.fixture
def picture_card(card):
    return replace(card, input=InputRecipe("imagery", (0,), (1,)), classes=card.classes[:1])


@pytest.fixture
def narrow_segnet(monkeypatch):
    """Every layer, with an eighth of its channels. test_networks.py runs the full width."""
    stages = tuple((width // 8, convolutions) for width, convolutions in segnet._VGG16_STAGES)
    monkeypatch.setattr(segnet, "_VGG16_STAGES", stages)


def test_no_patch_touches_validation_ground(tmp_path, picture_card):
    dataset, rng = Dataset.from_request(request_for(tmp_path, picture_card)), np.random.default_rng(0)
    for source in (
        BalancedPatches(dataset, picture_card, rng),
        UnlabelledPatches(dataset, picture_card, rng),
        FixedPatches(dataset, picture_card, random_places(dataset, 300, rng), rng),
    ):
        for patch in (source.draw() for _ in range(300)):
            assert np.nanmax(patch.values) < 10
            assert (patch.labels[np.isnan(patch.values[0])] == IGNORE).all()


def test_augmentation_keeps_labels_on_their_objects(tmp_path, picture_card):
    source = BalancedPatches(
        Dataset.from_request(request_for(tmp_path, picture_card)), picture_card, np.random.default_rng(0)
    )
    for values, labels, _ in (source.draw() for _ in range(100)):
        if (labels == 1).sum() > 50:
            assert np.corrcoef(values[0][labels != IGNORE], labels[labels != IGNORE])[0, 1] > 0.9


@pytest.mark.parametrize(
    ("architecture", "encoder"), [("simplenet", None), ("segnet", None), ("deeplabv3plus", "slim")]
)
@pytest.mark.parametrize("size", [64, 256])
@pytest.mark.usefixtures("narrow_segnet")
def test_every_network_trains_at_both_sizes(tmp_path, picture_card, architecture, encoder, size):
    card = replace(picture_card, architecture=architecture, encoder=encoder, patch_size=size)
    job.train(request_for(tmp_path, card, seconds=0.01), lambda message: None)
    trained, saved = load_model(tmp_path / "model")
    torch.manual_seed(0)
    assert not torch.equal(next(trained.parameters()), next(new_network(card).parameters()))
    assert (saved.patch_size, saved.training["cut_short"]) == (size, True)


@pytest.mark.parametrize(("patches", "batch", "rate"), [(500, 5, 1e-4), (2000, 15, 1e-3)])
def test_the_karamitrou_recipe_is_the_papers(tmp_path, picture_card, patches, batch, rate):
    dataset = Dataset.from_request(request_for(tmp_path, picture_card))
    trainer = trainer_for(dataset, picture_card, TrainingPlan("", "karamitrou", paper_patches=patches), CPU)
    steps = patches // batch
    assert (trainer.objective.batch_size, trainer.schedule.epochs, trainer.schedule.steps_per_epoch) == (
        batch,
        30,
        steps,
    )
    first, second = ([trainer.objective.patches.draw().place for _ in range(patches)] for _ in range(2))
    assert first != second
    assert sorted(first, key=str) == sorted(second, key=str)
    group = trainer.optimiser.parts[0].param_groups[0]
    assert (group["betas"], group["eps"], group["weight_decay"]) == ((0.9, 0.999), 1e-8, 1e-9)
    for step, share in ((0, 1), (5 * steps - 1, 1), (5 * steps, 0.4), (29 * steps, 0.4**5)):
        trainer.optimiser.update(step)
        assert group["lr"] == pytest.approx(rate * share)


@pytest.mark.parametrize("epoch_seconds", [1.3, 7, 19, 45])
def test_a_timed_run_fits_and_equals_a_run_of_its_epochs(monkeypatch, epoch_seconds):
    clock = [0.0]
    monkeypatch.setattr(schedules.time, "monotonic", lambda: clock[0])
    timed, rates, done = schedules.Schedule(None, 100, 10), [], 0
    while done < timed.epochs:
        timed.begin_epoch(done)
        rates += [timed.rate(10 * done + step) for step in range(10)]
        clock[0] += epoch_seconds
        done += 1
    assert 95 - epoch_seconds < clock[0] <= 100
    assert rates == [schedules.Schedule(done, None, 10).rate(step) for step in range(10 * done)]


def test_fine_tuning_keeps_the_outputs_of_known_classes(tmp_path, card):
    earlier = new_network(card).eval()
    save_model(tmp_path / "earlier", earlier, card)
    classes = SiteClass("enclosure", "#000000", True), SiteClass("Bomb crater", "#000000", True)
    plan = TrainingPlan("", start_from=str(tmp_path / "earlier"), takes_after={"Bomb crater": "bomb_crater"})
    network = starting_network(replace(card, classes=classes), plan).eval()
    patch = torch.randn(1, 3, 64, 64)
    torch.testing.assert_close(network(patch)[:, [0, 2]], earlier(patch)[:, [0, 3]])


def test_imagenet_weights_from_a_folder(tmp_path, picture_card):
    import timm

    card, plan = (
        replace(picture_card, encoder="resnet18"),
        TrainingPlan("", imagenet=True, imagenet_folder=str(tmp_path)),
    )
    with pytest.raises(UserError, match="is missing"):
        starting_network(card, plan)
    weights = timm.create_model("resnet18").state_dict()
    save_file(weights, tmp_path / "model.safetensors")
    encoder = starting_network(card, plan).encoder
    assert torch.equal(encoder.layer4[1].conv2.weight, weights["layer4.1.conv2.weight"])
    torch.testing.assert_close(encoder.conv1.weight, weights["conv1.weight"].sum(1, keepdim=True))


@pytest.mark.parametrize(
    ("architecture", "encoder"), [("simplenet", None), ("segnet", None), ("deeplabv3plus", "slim")]
)
@pytest.mark.usefixtures("narrow_segnet")
def test_the_kazimi_recipe_freezes_a_pretrained_encoder(tmp_path, picture_card, architecture, encoder):
    card = replace(picture_card, architecture=architecture, encoder=encoder)
    first = request_for(tmp_path, replace(card, classes=()), objective="autoencoder", seconds=0.01)
    assert job.train(first, lambda message: None).rebuilt[0].rebuilt.shape == (3, 64, 64)
    (tmp_path / "model").rename(tmp_path / "pretrained")
    job.train(
        request_for(tmp_path, card, recipe="kazimi", epochs=1, start_from=str(tmp_path / "pretrained")),
        lambda message: None,
    )
    (before, _), (after, saved) = load_model(tmp_path / "pretrained"), load_model(tmp_path / "model")
    torch.testing.assert_close(
        encoder_of(after).state_dict(), encoder_of(before).state_dict(), rtol=0, atol=0
    )
    assert not torch.equal(list(after.parameters())[-3], list(before.parameters())[-3])
    assert (head_of(before)[1].out_channels, head_of(after)[1].out_channels) == (1, 2)
    assert saved.training["batch_size"] == 32


def test_kazimi_patches_hold_a_quarter_of_an_object(tmp_path, picture_card):
    dataset = Dataset.from_request(request_for(tmp_path, picture_card))
    places = object_places(dataset, picture_card, np.random.default_rng(0))
    assert len(places) == 4 * 15
    assert min((dataset.around(place, 64)[1] == 1).sum() for place in places) >= 25


def test_masked_pretraining_cannot_be_solved_by_copying(tmp_path, picture_card):
    card = replace(picture_card, classes=())
    dataset = Dataset.from_request(request_for(tmp_path, card))
    copying, masked = (
        trainer_for(dataset, card, TrainingPlan("", objective=name), CPU).objective.loss(lambda given: given)
        for name in ("autoencoder", "masked")
    )
    assert (copying, masked > 0.01) == (0, True)


def test_a_stopped_run_carries_on_from_its_last_epoch(tmp_path, picture_card):
    card = replace(picture_card, architecture="simplenet", encoder=None)
    request = request_for(tmp_path, card, recipe="kazimi", epochs=6, state=str(tmp_path / "state"))
    records = []

    def stop_after_four(message):
        if isinstance(message, EpochRecord):
            records.append(message)
        if len(records) == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        job.train(request, stop_after_four)
    messages = []
    job.train(request, messages.append)
    again = [message for message in messages if isinstance(message, EpochRecord)]
    assert [record.loss for record in again[:4]] == [record.loss for record in records]
    assert sum(isinstance(message, FractionDone) for message in messages) == 2
    assert again[5].loss < again[4].loss < again[3].loss

    messages.clear()
    job.train(replace(request, plan=replace(request.plan, seed=1)), messages.append)
    assert sum(isinstance(message, FractionDone) for message in messages) == 6


def test_nothing_is_simulated_on_a_known_site():
    labels = np.zeros((256, 256), np.uint8)
    labels[:, :64], labels[:, 64:128] = 3, IGNORE
    rng = np.random.default_rng(0)
    results = np.stack(
        [simulate(np.zeros((256, 256), np.float32), labels, 0.5, {"barrow": 1}, 1, rng)[1] for _ in range(20)]
    )
    assert (results[..., :120] == labels[:, :120]).all()
    assert (results[..., 128:] == 1).any()


def test_simulated_labels_lie_on_their_shapes():
    def patches(seed):
        rng, flat = np.random.default_rng(seed), np.full((256, 256), 90, np.float32)
        return [
            simulate(flat, np.zeros(flat.shape, np.uint8), 0.5, {"barrow": 1, "bomb_crater": 2}, 1, rng)
            for _ in range(30)
        ]

    first = patches(0)
    np.testing.assert_array_equal(first[-1][0], patches(0)[-1][0])
    level = [(heights, labels) for heights, labels in first if np.nanstd(heights) < 0.5]
    barrows, craters = (
        np.concatenate([heights[labels == value] for heights, labels in level]) for value in (1, 2)
    )
    assert np.mean(barrows > 0.05) > 0.9
    assert np.mean(craters < -0.05) > 0.9


def test_the_plans_length_and_threshold_are_kept_to(tmp_path):
    bundled = read_card(BUNDLED)
    card = replace(bundled, classes=bundled.classes[:1])
    dataset = Dataset.from_request(request_for(tmp_path, card))
    plan = TrainingPlan("", seconds=600, enough_patches=1200, start_from=str(BUNDLED), threshold=0.61)
    trainer = trainer_for(dataset, card, plan, CPU)
    assert trainer.schedule.epochs * trainer.schedule.steps_per_epoch == 300
    assert trainer.objective.validate(trainer.network.eval())["threshold"] == 0.61
    assert trainer_for(dataset, card, replace(plan, epochs=40), CPU).schedule.epochs == 40
    unbounded = trainer_for(dataset, card, replace(plan, enough_patches=None), CPU)
    assert unbounded.schedule.epochs == schedules.MOST_EPOCHS
