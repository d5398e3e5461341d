"""Cuts the arrays of a JSON document into their items, without holding more than a few of them."""

import json
import re
from collections.abc import Iterator

_NO_SPACE = re.compile(r"\S")
_MAX_KEYS = 8
_NUMBER_TAIL = len("e+")
"""A number that ends this near to the end of the buffer may go on in the next piece."""


class BrokenArray(ValueError):
    """The text is no JSON array. The message says where."""


def items(pieces: Iterator[str], max_length: int) -> Iterator[tuple[str, str]]:
    """Yields the text of each item of a document's arrays, given its text in pieces of any size.

    Each item comes after the dotted keys of its array, which are "" if the document is the array.
    """
    text = _Text(pieces, max_length)
    yield from _items_below(text, ())
    text.expect("")


def _items_below(text: "_Text", keys: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    if text.peek() == "[":
        name = ".".join(keys)
        yield from ((name, text.value()) for _ in text.members("[", "]"))
    elif text.peek() == "{" and len(keys) < _MAX_KEYS:
        for _ in text.members("{", "}"):
            key = str(json.loads(text.value()))
            text.expect(":")
            yield from _items_below(text, (*keys, key))
    else:
        text.value()


class _Text:
    """A position in text that is read as it is needed."""

    def __init__(self, pieces: Iterator[str], max_length: int) -> None:
        self._pieces, self._max_length, self._decoder = pieces, max_length, json.JSONDecoder()
        self._held, self._position, self._lines_dropped = "", 0, 0

    def peek(self) -> str:
        """Moves over white space, and returns the next character, or "" at the end."""
        while not (match := _NO_SPACE.search(self._held, self._position)):
            self._position = len(self._held)
            if not self._read_on():
                return ""
        self._position = match.start()
        return match[0]

    def expect(self, character: str) -> None:
        """Moves over a character that must come next."""
        if self.peek() != character:
            wanted = repr(character) if character else "the end of the file"
            raise self._malformed(self._position, f"Expecting {wanted}")
        self._position += 1

    def members(self, opening: str, closing: str) -> Iterator[None]:
        """Moves through an array or an object. At each member, the caller must move over that."""
        self.expect(opening)
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self.expect(",")
        self.expect(closing)

    def value(self) -> str:
        """Moves over one value, and returns its text."""
        while True:
            try:
                end = self._decoder.raw_decode(self._held, self._position)[1]
            except json.JSONDecodeError as error:
                if not self._read_on():
                    raise self._malformed(error.pos, error.msg) from None
            except (RecursionError, ValueError):
                raise self._malformed(self._position, "An item is too deep or too long") from None
            else:
                if len(self._held) - end <= _NUMBER_TAIL and self._read_on():
                    continue
                start, self._position = self._position, end
                return self._held[start:end]

    def _read_on(self) -> bool:
        """Doubles the buffer, so that a long value is not parsed over and over.

        Returns whether any more text was read.
        """
        rest, more = self._held[self._position :], ""
        while len(more) <= len(rest) <= self._max_length and (piece := next(self._pieces, "")):
            more += piece
        if more:
            self._lines_dropped += self._held.count("\n", 0, self._position)
            self._held, self._position = rest + more, 0
        return bool(more)

    def _malformed(self, position: int, reason: str) -> BrokenArray:
        line = 1 + self._lines_dropped + self._held.count("\n", 0, position)
        if len(self._held) - self._position > self._max_length:
            reason += f", or an item is over the limit of {self._max_length // 2**20} MiB"
        return BrokenArray(f"line {line}: the JSON array is malformed. {reason}.")
