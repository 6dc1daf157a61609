"""How a model was trained, for a paper's methods section."""

from typing import Any

from ....core.card import ModelCard
from ....core.wording import count_of
from ...pages.page import Html, table, tag


def methods_record(card: ModelCard) -> list[Html]:
    return [tag("h2", "Methods record"), table(["Setting", "Value"], _methods(card))]


def _methods(card: ModelCard) -> list[tuple[str, object]]:
    record = card.training
    repeat = "The time ran out before training had finished, so this run cannot be repeated exactly."
    if not record["cut_short"]:
        repeat = (
            f"Run with the same inputs, SEED={record['seed']}, EPOCHS={record['epochs']} and no time limit, "
            "on the same computer."
        )
    start = record["start"]
    if record["encoder_frozen"]:
        start += ", whose main part (the encoder) was not trained further"
    return [
        ("Network", card.network.title),
        (
            "Input",
            f"{card.input.kind}, {count_of(card.input.bands, 'band')}, from "
            f"{count_of(record['rasters'], 'raster')}",
        ),
        (
            "Cell and patch size",
            f"cells of {card.cell_size_m:g} m, seen in squares (patches) of {card.patch_size} × "
            f"{card.patch_size} cells",
        ),
        *_training_target(card),
        ("Validation area", _split(record)),
        ("Started from", start),
        (
            "Length of training",
            f"{record['steps']} batches of {record['batch_size']} patches, in "
            f"{count_of(record['epochs'], 'round (epoch)', 'rounds (epochs)')} and {record['minutes']} "
            "minutes",
        ),
        ("Seed", record["seed"]),
        ("To repeat", repeat),
        ("Device", record["device"]),
        ("Versions", ", ".join(f"{name} {version}" for name, version in record["versions"].items())),
    ]


def _split(record: dict[str, Any]) -> str:
    if not record["validation_blocks"]:
        return "none was set aside"
    held = sum(record["validation_cells"]) / (sum(record["validation_cells"]) + sum(record["training_cells"]))
    return f"{count_of(record['validation_blocks'], 'square')} set aside, with {held:.1%} of the pixels"


def _background(record: dict[str, Any]) -> str:
    if record["verdicts_only"]:
        return (
            "the rejected candidates; everywhere else, the model was taught to give the same result as before"
        )
    return (
        "everything without a label inside the surveyed area"
        if record["surveyed_only"]
        else "everything without a label"
    )


def _training_target(card: ModelCard) -> list[tuple[str, object]]:
    record = card.training
    if not card.classes:
        return [("Objective", record["objective"])]
    kinds = (
        f"{entry.name} ({'objects' if entry.compact else 'areas'} of {entry.min_area_m2:g} m² or more)"
        for entry in card.classes
    )
    origin = (
        "kept from the starting model" if record["threshold_inherited"] else "chosen in the validation area"
    )
    recipe = record["recipe"]
    if card.input.lit:
        recipe += ", without rotating the examples, because the images are lit from one side"
    return [
        ("Classes", ", ".join(kinds)),
        ("Labels", record["labels"]),
        ("Simulated", ", ".join(record["simulated"]) or "nothing"),
        ("Background", _background(record)),
        ("Recipe", recipe),
        ("Threshold", f"{card.threshold:g}, {origin}"),
    ]
