"""The rule for padding ids to a fixed length."""

MAX_PADDED_LENGTH = 2**17
"""Every record holds this many ids, however short its text is."""


def check_padding(max_length: int | None) -> None:
    """Raises a ValueError unless every record can be padded to `max_length`."""
    if not max_length:
        raise ValueError("`pad` needs a `max_length`")
    if max_length > MAX_PADDED_LENGTH:
        raise ValueError(
            f"with `pad`, `max_length` is at most {MAX_PADDED_LENGTH:,}. Leave `pad` out, and let"
            " `load` pad each batch"
        )
