"""How a model was trained, for a paper's methods section."""

from typing import Any

from ....core.card import ModelCard
from ...pages.page import Html, table, tag


def methods_record(card: ModelCard) -> list[Html]:
    return [tag("h2", "Methods record"), table(["Setting", "Value"], _methods(card))]


def _methods(card: ModelCard) -> list[tuple[str, object]]:
    record = card.training
    repeat = "The time ran out before the plan's end, so this run cannot be repeated exactly."
    if not record["cut_short"]:
        repeat = (
            f"Run with the same inputs, SEED={record['seed']}, EPOCHS={record['epochs']} and no time limit, "
            "on the same computer."
        )
    start = record["start"]
    if record["encoder_frozen"]:
        start += ", with its encoder frozen"
    return [
        ("Network", card.network.title),
        ("Input", f"{card.input.kind}, {card.input.bands} band(s), from {record['rasters']} raster(s)"),
        ("Cells and patches", f"{card.cell_size_m:g} m; {card.patch_size} × {card.patch_size}"),
        *_training_target(card),
        ("Split", _split(record)),
        ("Started from", start),
        (
            "Length",
            f"{record['steps']} batches of {record['batch_size']}, in {record['epochs']} epoch(s) and "
            f"{record['minutes']} minutes",
        ),
        ("Seed", record["seed"]),
        ("To repeat", repeat),
        ("Device", record["device"]),
        ("Versions", ", ".join(f"{name} {version}" for name, version in record["versions"].items())),
    ]


def _split(record: dict[str, Any]) -> str:
    if not record["validation_blocks"]:
        return "nothing held out"
    held = sum(record["validation_cells"]) / (sum(record["validation_cells"]) + sum(record["training_cells"]))
    return f"{record['validation_blocks']} spatial blocks held out, with {held:.1%} of the pixels"


def _background(record: dict[str, Any]) -> str:
    if record["verdicts_only"]:
        return "rejected candidates; on other ground, the first model's own answers were taught"
    return "unlabelled ground inside the surveyed area" if record["surveyed_only"] else "unlabelled ground"


def _training_target(card: ModelCard) -> list[tuple[str, object]]:
    record = card.training
    if not card.classes:
        return [("Objective", record["objective"])]
    kinds = (
        f"{entry.name} ({'objects' if entry.compact else 'areas'} of {entry.min_area_m2:g} m² or more)"
        for entry in card.classes
    )
    origin = "as the first model had it" if record["threshold_inherited"] else "chosen on the held-out ground"
    return [
        ("Classes", ", ".join(kinds)),
        ("Labels", record["labels"]),
        ("Simulated", ", ".join(record["simulated"]) or "nothing"),
        ("Background", _background(record)),
        (
            "Recipe",
            record["recipe"]
            + (", with no patch turned, since the light has a side" if card.input.lit else ""),
        ),
        ("Threshold", f"{card.threshold:g}, {origin}"),
    ]
