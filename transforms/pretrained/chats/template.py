"""Renders a conversation with a model's chat template, as `transformers` does."""

import datetime
import itertools
import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import jinja2
import jinja2.ext
import jinja2.parser

from transforms.pretrained.chats import marks, sandbox, spellings, turns
from transforms.pretrained.chats.marks import MarkedText, Marking
from transforms.pretrained.chats.messages import Conversation, Malformed, Message, Tool
from transforms.pretrained.chats.turns import Span
from transforms.pretrained.tokenizer import TOOL_TEMPLATE_FILE, Tokenizer

_GENERATION_TAG = re.compile(r"\{%[-+]?\s*generation\s*[-+]?%\}")
_GENERATION_MARK = "\0generation\0"


@dataclass(frozen=True)
class Rendered:
    """A conversation as one text, and where the turns to learn start and end in it."""

    text: str
    spans: list[Span]


def source_of(tokenizer: Tokenizer, *, has_tools: bool) -> str | None:
    """Returns a model's own chat template. A model may have a second one, named `tool_use`."""
    listed = tokenizer.settings("tokenizer_config.json").get("chat_template")
    by_name: dict[str, Any] = {"default": listed}
    if isinstance(listed, list):
        by_name = {entry["name"]: entry["template"] for entry in listed}
    files = {"default": "chat_template.jinja", "tool_use": TOOL_TEMPLATE_FILE}
    in_files = {
        name: tokenizer.files[file].decode()
        for name, file in files.items()
        if file in tokenizer.files
    }
    by_name = in_files or by_name
    return by_name.get("tool_use" if has_tools and "tool_use" in by_name else "default")


class ChatTemplate:
    """A template in Jinja's sandbox, where it can reach neither files nor Python.

    Args:
        date: The date that the template takes for today. The real date would change the records.
    """

    def __init__(
        self,
        source: str,
        tokenizer: Tokenizer,
        variables: Mapping[str, Any],
        date: datetime.date | None,
    ) -> None:
        environment = sandbox.Sandbox(
            trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, jinja2.ext.loopcontrols]
        )
        environment.filters["tojson"] = _to_json
        known: dict[str, Any] = {"raise_exception": _refuse, "tools": None, "documents": None}
        known |= {"strftime_now": date.strftime} if date else {}
        self._template = environment.limited(
            source, {**known, **tokenizer.special_tokens, **variables}
        )
        self._marks_generation = bool(_GENERATION_TAG.search(source))
        self._header = turns.header_of(
            lambda messages, prompts: self._text(messages, None, prompts=prompts)
        )

    def render(self, conversation: Conversation, unlearnt: Collection[int] = ()) -> Rendered:
        """Renders the first spelling of a conversation that the template takes whole.

        Args:
            unlearnt: The indices of the assistant's messages that get no span.
        """
        faults: list[Malformed] = []
        for spelling in spellings.of(conversation):
            try:
                return self._rendered(spelling, unlearnt)
            except Malformed as fault:
                faults.append(fault)
        if dropped := [fault for fault in faults if isinstance(fault, _Dropped)]:
            raise max(dropped, key=lambda fault: fault.texts_kept)
        raise faults[conversation != spellings.plainest(conversation)]

    def _rendered(self, conversation: Conversation, unlearnt: Collection[int]) -> Rendered:
        text = self._text(conversation.messages, conversation.tools).replace(_GENERATION_MARK, "")
        if spellings.is_garbled(conversation, text):
            raise Malformed("has content or arguments that the chat template cannot print")
        for placement in marks.PLACEMENTS:
            marking = Marking(placement)
            marked = marking.marked(conversation)
            parts = self._text(marked.messages, marked.tools).split(_GENERATION_MARK)
            whole = MarkedText("".join(parts))
            if whole.unmarked == text:
                break
        else:
            raise Malformed(turns.LOST)
        _check_nothing_dropped(marking, whole, len(marked.messages) - 1)

        def render(messages: Sequence[Message], prompts: bool) -> str:
            return self._text(messages, marked.tools, prompts=prompts)

        if self._marks_generation:
            bounds = list(itertools.accumulate(map(len, parts)))
            tagged = list(zip(bounds[::2], bounds[1::2], strict=False))
            spans = turns.among_tagged(tagged, marking.marks, whole, unlearnt)
        else:
            spans = turns.Turns(marked.messages, marking.marks, whole, render, self._header).spans(
                unlearnt
            )
        position = whole.position_in_unmarked
        return Rendered(text, [(position(start), position(stop)) for start, stop in spans])

    def _text(
        self, messages: Sequence[Message], tools: list[Tool] | None, *, prompts: bool = False
    ) -> str:
        given = {"messages": messages, "add_generation_prompt": prompts}
        try:
            text = sandbox.render(self._template, **given, **{"tools": tools} if tools else {})
            text.encode()  # JSON can spell half of a surrogate pair.
        except (
            jinja2.TemplateError,
            TypeError,
            ValueError,
            LookupError,
            AttributeError,
            ArithmeticError,
        ) as error:
            raise Malformed(f"is refused by the chat template: {str(error)[:200]}") from None
        return text


class _Dropped(Malformed):
    """A template has left out a text, after it has printed `texts_kept` earlier ones."""

    def __init__(self, mark: marks.Mark, texts_kept: int) -> None:
        super().__init__(f"has {mark.kind}, which the chat template drops")
        self.texts_kept = texts_kept


def _check_nothing_dropped(marking: Marking, whole: MarkedText, last_message: int) -> None:
    """A model never sees the reasoning of its earlier answers, so a template may drop only that."""
    for number, mark in enumerate(marking.marks):
        may_go = mark.kind == marks.REASONING and mark.message != last_message
        if number not in whole.ends and not may_go:
            raise _Dropped(mark, number)


class _Generation(jinja2.ext.Extension):
    """Puts a mark at both ends of a `{% generation %}` block."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: jinja2.parser.Parser) -> jinja2.nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return jinja2.nodes.CallBlock(self.call_method("marked"), [], [], body).set_lineno(line)

    def marked(self, caller: Callable[[], str]) -> str:
        return _GENERATION_MARK + caller() + _GENERATION_MARK


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    """The `tojson` filter. Jinja's own would escape the text for HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)
