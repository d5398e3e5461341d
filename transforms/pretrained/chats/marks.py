"""Puts a numbered mark into each text of a conversation, to see where a template prints that text.

The messages `Hi` and `Hello` become `Hi` + mark 0 and `Hello` + mark 1. A mark is made of digits,
which neither JSON's escapes nor a change of letter case alter.
"""

import bisect
import re
from dataclasses import dataclass, field
from typing import Literal

from transforms.pretrained.chats.messages import (
    ASSISTANT,
    INSTRUCTING,
    REASONING_KEYS,
    Conversation,
    Message,
    Tool,
    function_of,
)

_START, _DIGITS = "8041735926", 6
_MARK, _WIDTH = re.compile(rf"{_START}(\d{{{_DIGITS}}})"), len(_START) + _DIGITS
_END_OF_THOUGHT = "</think>"
_SPACES_AND_TAGS = re.compile(r"(?:\s|<[^<>\s]*>)*")

OF_TOOLS = -1
"""The `message` of the marks in the definitions of tools."""

REASONING = "reasoning"

Placement = Literal["end", "start", "not in instructions"]
PLACEMENTS: tuple[Placement, ...] = ("end", "start", "not in instructions")
"""The places to try. A mark may hide what a template looks for, such as `/nothink` at an end."""


@dataclass(frozen=True)
class Mark:
    """One text of a conversation.

    Attributes:
        message: The index of its message.
        kind: What a reason for rejecting the row calls the text.
    """

    message: int
    kind: str


@dataclass
class Marking:
    """Marks a conversation, and lists the `marks` by their numbers."""

    placement: Placement
    marks: list[Mark] = field(default_factory=list)

    def marked(self, conversation: Conversation) -> Conversation:
        """Returns a copy with a mark in each text that is not blank, and in each tool's name."""
        messages = [self._message(*numbered) for numbered in enumerate(conversation.messages)]
        tools = [self._tool(tool, Mark(OF_TOOLS, "tools")) for tool in conversation.tools or ()]
        return Conversation(messages, tools or None)

    def _message(self, index: int, message: Message) -> Message:
        role, marked = message["role"], dict(message)
        if role in INSTRUCTING and self.placement == "not in instructions":
            return message
        if reasoning := message.get("reasoning_content"):
            with_mark = self._text(reasoning, Mark(index, REASONING))
            marked |= {key: with_mark for key in REASONING_KEYS if message.get(key) == reasoning}
        if isinstance(content := message.get("content"), str):
            marked["content"] = self._content(content, index, role)
        elif content:
            marked["content"] = [
                part | {"text": self._content(part["text"], index, role)} for part in content
            ]
        if calls := message.get("tool_calls"):
            marked["tool_calls"] = [self._tool(call, Mark(index, "a tool call")) for call in calls]
        return marked

    def _content(self, text: str, index: int, role: str) -> str:
        thought, end, answer = (
            text.rpartition(_END_OF_THOUGHT) if role == ASSISTANT else ("", "", text)
        )
        thought = self._text(thought, Mark(index, REASONING))
        return thought + end + self._text(answer, Mark(index, f"a text of the role `{role}`"))

    def _tool(self, tool: Tool, mark: Mark) -> Tool:
        function = function_of(tool)
        marked = function | {"name": function["name"] + self._digits(mark)}
        return marked if function is tool else tool | {"function": marked}

    def _text(self, text: str, mark: Mark) -> str:
        blank = _SPACES_AND_TAGS.match(text)
        first, stop = blank.end() if blank else 0, len(text.rstrip())
        if first >= stop:
            return text
        place = first if self.placement == "start" else stop
        return text[:place] + self._digits(mark) + text[place:]

    def _digits(self, mark: Mark) -> str:
        self.marks.append(mark)
        return f"{_START}{len(self.marks) - 1:0{_DIGITS}}"


class MarkedText:
    """What a template has made of a marked conversation.

    Attributes:
        ends: For each mark's number, the position after the first place where it is printed.
    """

    def __init__(self, text: str) -> None:
        self.text, matches = text, list(_MARK.finditer(text))
        self._all_ends = [match.end() for match in matches]
        self.ends = {int(match[1]): match.end() for match in reversed(matches)}

    @property
    def unmarked(self) -> str:
        """The text without its marks."""
        return _MARK.sub("", self.text)

    def position_in_unmarked(self, position: int) -> int:
        """Returns where a position of `text` is in `unmarked`."""
        return position - _WIDTH * bisect.bisect_right(self._all_ends, position)
