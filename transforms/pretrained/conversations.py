"""Reads a conversation, and renders it with a model's chat template as `transformers` does."""

import datetime
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import jinja2
import jinja2.ext
import jinja2.parser

from transforms.pretrained import sandbox
from transforms.pretrained.tokenizer import Tokenizer

ASSISTANT = "assistant"
ROLES = ("system", "developer", "user", ASSISTANT, "tool", "ipython")
MAX_MESSAGES = 1000
"""Finding the assistant's turns takes two renderings for each turn."""

_GENERATION_TAG = re.compile(r"\{%[-+]?\s*generation\s*[-+]?%\}")
_GENERATION_MARK = "\0generation\0"

Message = dict[str, Any]
Span = tuple[int, int]


class Malformed(Exception):
    """A conversation cannot be rendered. The message is a sentence without its subject."""


@dataclass(frozen=True)
class Rendered:
    """A conversation as one text, and where the assistant's turns start and end in it."""

    text: str
    spans: list[Span]


def parse(cell: str) -> list[Message]:
    """Returns the messages of a JSON list. A key that is null counts as left out, as in Parquet."""
    if not cell.strip():
        raise Malformed("is missing")
    try:
        messages = json.loads(cell)
    except (ValueError, RecursionError):
        raise Malformed("is not JSON. A conversation is a list of {role, content}") from None
    if not (isinstance(messages, list) and all(isinstance(item, dict) for item in messages)):
        raise Malformed("is not a list of {role, content}")
    if not 0 < len(messages) <= MAX_MESSAGES:
        raise Malformed(f"has no messages, or more than the limit of {MAX_MESSAGES:,}")
    messages = [
        {key: value for key, value in item.items() if value is not None} for item in messages
    ]
    for message in messages:
        if message.get("role") not in ROLES:
            raise Malformed(f"has a message whose `role` is none of {', '.join(ROLES)}")
        if message.get("tool_calls"):
            message.setdefault("content", "")
        if not isinstance(message.get("content"), str):
            raise Malformed("has a message whose `content` is not a string")
    return messages


def template_of(tokenizer: Tokenizer) -> str | None:
    """Returns a model's own chat template, if it has one."""
    if file := tokenizer.files.get("chat_template.jinja"):
        return file.decode()
    template = tokenizer.settings("tokenizer_config.json").get("chat_template")
    if isinstance(template, list):
        return next((entry["template"] for entry in template if entry["name"] == "default"), None)
    return template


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
        self._added_tokens = [
            token.content for token in tokenizer.library.get_added_tokens_decoder().values()
        ]

    def render(self, messages: Sequence[Message]) -> Rendered:
        """Renders a conversation. A template with `{% generation %}` marks the turns itself."""
        text = self._text(messages)
        spans: list[Span] = []
        if self._marks_generation:
            parts, length = text.split(_GENERATION_MARK), 0
            for number, part in enumerate(parts):
                spans += [(length, length + len(part))] * (number % 2)
                length += len(part)
            return Rendered("".join(parts), spans)
        for number, message in enumerate(messages):
            if message["role"] == ASSISTANT:
                spans.append(self._turn(messages, number, text, spans[-1][1] if spans else 0))
        return Rendered(text, spans)

    def _turn(self, messages: Sequence[Message], number: int, text: str, after: int) -> Span:
        """Returns the span of the assistant's message `number` in the rendered text.

        A turn is what follows the prompt that a model would get, up to the next message. Some
        templates render a conversation's start differently once more messages follow. The turn is
        then the message's content, and the special token that ends it.
        """
        prompt = self._text(messages[:number], prompts=True) if number else ""
        answered = text if number == len(messages) - 1 else self._text(messages[: number + 1])
        has_prompt = bool(prompt) and text.startswith(prompt)
        if has_prompt and text.startswith(answered):
            return len(prompt), len(answered)
        content = messages[number]["content"].strip()
        if has_prompt:
            after = len(prompt)
        elif number:  # The message before may have the same words.
            before = messages[number - 1]["content"].strip()
            after = max(after, text.find(before, after) + len(before))
        start = text.find(content, after)
        if start < 0 or not content:
            raise Malformed("has an assistant's turn that cannot be found in the template's text")
        rest = text[start + len(content) :].lstrip()
        ending = max(filter(rest.startswith, self._added_tokens), key=len, default=None)
        end = len(text) - len(rest) + len(ending) if ending else start + len(content)
        return len(prompt) if has_prompt else start, end

    def _text(self, messages: Sequence[Message], *, prompts: bool = False) -> str:
        try:
            text = sandbox.render(self._template, messages=messages, add_generation_prompt=prompts)
            text.encode()  # JSON can spell half of a surrogate pair.
        except (jinja2.TemplateError, TypeError, ValueError, ArithmeticError) as error:
            raise Malformed(f"is refused by the chat template: {str(error)[:200]}") from None
        return text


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
