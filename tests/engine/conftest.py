import pytest

from archaeo_detect_plugin.core.card import InputRecipe, ModelCard, SiteClass


@pytest.fixture
def card():
    classes = tuple(
        SiteClass(name, "#000000", compact=True) for name in ("barrow", "charcoal_kiln", "bomb_crater")
    )
    return ModelCard("deeplabv3plus", "slim", 64, 0.5, InputRecipe("terrain"), classes)
