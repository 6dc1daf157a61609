"""Parts of sentences that many messages need."""


def count_of(number: int, noun: str, plural: str = "") -> str:
    """As in "1 band" and "3 bands". Give `plural` where it is not the noun with an s."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {plural or noun + 's'}"
