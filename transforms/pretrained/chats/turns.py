"""Finds the assistant's turns in the text of a template that has no `{% generation %}` tags.

A turn is what a model generates: all that follows its prompt, up to and including the token that
ends the turn. Many templates print a message differently once later ones follow, so neither the
prompt nor the answered conversation need be a prefix of the whole text. They are compared with the
whole text from a mark onwards instead:

    whole     ... Why?[3]<|end|><|assistant|>Because.[4]<|end|><|user|> ...
    prompt    ... Why?[3]<|end|><|assistant|><think>
    answered  ... Why?[3]<|end|><|assistant|><think></think>Because.[4]<|end|>

The turn starts where the prompt and the whole part after [3], and ends where the answered text and
the whole part after [4]. Only a few messages around a turn are rendered, so the time is linear.
"""

import bisect
import collections
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence

from transforms.pretrained.chats.marks import OF_TOOLS, Mark, MarkedText
from transforms.pretrained.chats.messages import (
    ASSISTANT,
    INSTRUCTING,
    USER,
    Malformed,
    Message,
    text_of,
)

Span = tuple[int, int]
Render = Callable[[Sequence[Message], bool], str]
"""Renders some messages, with the prompt for an answer if the flag is set."""

LOST = "has an assistant's turn that cannot be found in the template's text"

_TAG = re.compile(r"<[^<>\s]{1,40}>|\[/?[A-Z_]{1,40}\]")
"""How templates spell their special tokens."""


class Turns:
    """The turns of one marked conversation in its `whole` text.

    Args:
        header: What the template prints before an answer. See `header_of`.
    """

    def __init__(
        self,
        messages: Sequence[Message],
        marks: Sequence[Mark],
        whole: MarkedText,
        render: Render,
        header: str,
    ) -> None:
        self._messages, self._whole, self._render, self._header = messages, whole, render, header
        in_order = sorted(whole.ends, key=whole.ends.__getitem__)
        self._rank = {number: rank for rank, number in enumerate(in_order)}
        self._numbers_of: dict[int, list[int]] = collections.defaultdict(list)
        for number in in_order:
            self._numbers_of[marks[number].message].append(number)
        self._tags = [match.span() for match in _TAG.finditer(whole.text)]

    def spans(self, unlearnt: Collection[int]) -> Iterator[Span]:
        """Yields the spans of the assistant's messages, except those at the `unlearnt` indices."""
        for index, context in _contexts(self._messages):
            if index not in unlearnt:
                try:
                    yield from self._spans(index, context)
                except Malformed:  # The template takes no conversation with messages left out.
                    yield from self._spans(index, range(index))

    def _spans(self, index: int, context: Sequence[int]) -> list[Span]:
        """Returns one span, or two if the template prints tools' results within the turn."""
        earlier = [self._messages[position] for position in context]
        start, anchor = self._start(index, context, earlier)
        if self._whole.text.startswith(self._header, start):
            start += len(self._header)
        if index == len(self._messages) - 1:
            return [(start, len(self._whole.text.removesuffix(self._header)))]
        answered_text = self._render([*earlier, self._messages[index]], False)
        answered = MarkedText(answered_text.removesuffix(self._header))
        own = [number for number in self._numbers_of[index] if number in answered.ends]
        runs: list[list[int]] = []
        for number in own or ([] if anchor is None else [anchor]):
            if runs and self._rank[number] == self._rank[runs[-1][-1]] + 1:
                runs[-1].append(number)
            else:
                runs.append([number])
        if not runs or runs[0][0] not in answered.ends:
            raise Malformed(LOST)
        starts = [start, *(self._parting_before(answered, run[0]) for run in runs[1:])]
        ends = [self._past_tag(self._parting_after(answered, run[-1])) for run in runs[:-1]]
        ends.append(self._end(answered, runs[-1][-1]))
        return list(zip(starts, ends, strict=True))

    def _start(
        self, index: int, context: Sequence[int], earlier: Sequence[Message]
    ) -> tuple[int, int | None]:
        """Returns where a turn starts, and the last mark before the turn."""
        anchors = [number for position in context for number in self._numbers_of[position]]
        if anchors:
            prompt = MarkedText(self._render(earlier, True))
            for anchor in reversed(anchors):
                if anchor in prompt.ends:
                    return self._parting_after(prompt, anchor), anchor
        content = text_of(self._messages[index]).strip()
        start = self._whole.text.find(content) if self._numbers_of[index] and content else -1
        if start < 0:
            raise Malformed(LOST)
        return start, None

    def _end(self, answered: MarkedText, anchor: int) -> int:
        """Returns where a turn ends. A template may end the last turn with another token."""
        text, after_anchor = self._whole.text, self._whole.ends[anchor]
        end = self._parting_after(answered, anchor)
        is_cut_short = answered.ends[anchor] + end - after_anchor < len(answered.text)
        has_ending = text[after_anchor:end].rstrip().endswith((">", "]"))
        return self._past_tag(end) if is_cut_short and not has_ending else end

    def _past_tag(self, position: int) -> int:
        """Steps over the token at a position, with which a model hands over to a tool or a user."""
        tag = _TAG.match(self._whole.text, position)
        is_header = self._header and self._whole.text.startswith(self._header, position)
        return tag.end() if tag and not is_header else position

    def _parting_after(self, other: MarkedText, anchor: int) -> int:
        """Returns where the whole text first differs from another after a mark, outside tags."""
        position, rest = self._whole.ends[anchor], other.text[other.ends[anchor] :]
        shared = _shared_length(rest, self._whole.text[position : position + len(rest)])
        return self._tag_around(position + shared)[0]

    def _parting_before(self, other: MarkedText, anchor: int) -> int:
        """The same as `_parting_after`, backwards."""
        position, head = self._whole.ends[anchor], other.text[: other.ends[anchor]]
        whole_head = self._whole.text[max(position - len(head), 0) : position]
        return self._tag_around(position - _shared_length(head[::-1], whole_head[::-1]))[1]

    def _tag_around(self, position: int) -> Span:
        """Returns the tag that a position is strictly inside, or else an empty span there."""
        before = bisect.bisect_left(self._tags, (position, 0)) - 1
        is_inside = before >= 0 and self._tags[before][1] > position
        return self._tags[before] if is_inside else (position, position)


def header_of(render: Render) -> str:
    """Returns what a template prints before an answer, such as `<|assistant|>`.

    A few templates ignore `add_generation_prompt`, and print the header always or never. It is then
    what stands between a question's ending and the answer.
    """
    question, answer = ({"role": role, "content": f"A {role}."} for role in (USER, ASSISTANT))
    try:
        plain, prompt = render([question], False), render([question], True)
        if plain != prompt:
            return prompt.removeprefix(plain) if prompt.startswith(plain) else ""
        after_question = render([question, answer], False).partition(question["content"])[2]
    except Malformed:
        return ""
    between = after_question.partition(answer["content"])[0].lstrip()
    ending = _TAG.match(between)
    return between[ending.end() if ending else 0 :].lstrip()


def among_tagged(
    spans: Sequence[Span], marks: Sequence[Mark], whole: MarkedText, unlearnt: Collection[int]
) -> Iterator[Span]:
    """Yields the spans of `{% generation %}` tags, without those of the `unlearnt` messages.

    A span belongs to the message of its last mark. If it has none, it belongs to the next message.
    """
    found = sorted((end, marks[number].message) for number, end in whole.ends.items())
    found = [(0, -1), *((end, message) for end, message in found if message != OF_TOOLS)]
    for start, stop in spans:
        end, message = found[bisect.bisect_right(found, stop, key=lambda mark: mark[0]) - 1]
        if (message if end > start else message + 1) not in unlearnt:
            yield start, stop


def _shared_length(first: str, second: str) -> int:
    return len(os.path.commonprefix([first, second]))  # noqa: RUF071


def _contexts(messages: Sequence[Message]) -> Iterator[tuple[int, list[int]]]:
    """Yields the index of each answer, with the indices of the messages that it answers.

    Those are the instructions, the user's last message, and the last calls with their results.
    """
    instructions = [0] if messages[0]["role"] in INSTRUCTING else []
    question: list[int] = []
    recent: list[int] = []
    for index, message in list(enumerate(messages))[len(instructions) :]:
        if message["role"] == ASSISTANT:
            yield index, [*instructions, *question, *recent]
            recent = [index]
        elif message["role"] == USER:
            question, recent = [index], []
        else:
            recent.append(index)
