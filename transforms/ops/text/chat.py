"""The op that turns a conversation into ids, with a mask of the assistant's tokens."""

import collections
import datetime
import functools
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, Self

import jinja2
import numpy as np
import pyarrow as pa
import pydantic

from transforms.columns import arrays
from transforms.ops.interfaces import PreparedValues
from transforms.ops.text.pretrained import PretrainedOp
from transforms.pretrained.chats import messages, sandbox
from transforms.pretrained.chats.messages import (
    ASSISTANT,
    MAX_MESSAGES,
    SYSTEM,
    USER,
    Conversation,
    Malformed,
    Message,
)
from transforms.pretrained.chats.template import ChatTemplate, Rendered, source_of
from transforms.pretrained.encoding import as_lists, in_batches
from transforms.pretrained.tokenizer import Tokenizer

_EXAMPLE = Conversation(
    [{"role": USER, "content": "Hello."}, {"role": ASSISTANT, "content": "Good day."}]
)


class Chat(PretrainedOp):
    """Applies a model's chat template to a list of `{role, content}`, and tokenizes that.

    `NAME_loss_mask` is 1 for each token of the assistant's turns, and 0 for the others.

    Attributes:
        prompt: The column of a user's text or of a list of messages, before the `completion`.
        completion: The column of the assistant's text or of a list of messages, to be learnt.
        system: The column of a system message. It may be empty. By default it is the column
            `system`, if the input has one.
        tools: The column of a JSON list of the tools that the assistant may call. By default it is
            the column `tools`, if the input has one.
        train_on: Whether the mask covers `all` of the assistant's messages, or only the `last`. By
            default it covers all that are not in a `prompt`.
        template: The text of a Jinja template, in place of the model's own.
        variables: Further values for the template, such as `enable_thinking`.
        date: The day that the template's `strftime_now` gives.
    """

    prompt: str | None = None
    completion: str | None = None
    system: str | None = None
    tools: str | None = None
    train_on: Literal["all", "last"] | None = None
    template: str | None = None
    variables: dict[str, Any] = pydantic.Field({})
    date: datetime.date | None = None

    @pydantic.model_validator(mode="after")
    def _check_columns(self) -> Self:
        if bool(self.prompt) != bool(self.completion):
            raise ValueError("give the columns of both the `prompt` and the `completion`")
        return self

    @property
    def sources(self) -> tuple[str, ...]:
        return (self.prompt, self.completion) if self.prompt and self.completion else ()

    @property
    def context_columns(self) -> Mapping[str, str | None]:
        return {"system": self.system, "tools": self.tools}

    @property
    def beside_ids(self) -> tuple[str, ...]:
        return ("loss_mask",)

    @property
    def decodes_special_tokens(self) -> bool:
        return True

    def with_tokenizer(self, tokenizer: Tokenizer) -> Self:
        try:
            self._template(tokenizer, has_tools=True)  # It may be another, to compile.
            self._template(tokenizer, has_tools=False).render(_EXAMPLE)
        except jinja2.TemplateSyntaxError as error:
            raise ValueError(f"the chat template, line {error.lineno}: {error.message}") from None
        except sandbox.OverLimit as error:
            raise ValueError(f"the chat template {error}") from None
        except Malformed as error:
            hint = ". Give the op a `date`" if "strftime_now" in str(error) else ""
            raise ValueError(f"a plain question with its answer {error}{hint}") from None
        return super().with_tokenizer(tokenizer)

    def prepare(self, texts: Sequence[pa.Array], tokenizer: Tokenizer) -> PreparedValues:
        count, rendered = len(texts[0]), []
        template_for = functools.cache(functools.partial(self._template, tokenizer))
        faults: dict[str, arrays.Mask] = collections.defaultdict(lambda: np.zeros(count, bool))
        for row, cells in enumerate(zip(*(column.to_pylist() for column in texts), strict=True)):
            try:
                conversation, prompt_length = self._conversation(cells)
                unlearnt = self._unlearnt(conversation.messages, prompt_length)
                chosen = template_for(has_tools=bool(conversation.tools))
                rendered.append(chosen.render(conversation, unlearnt))
            except Malformed as error:
                faults[str(error)][row] = True
                rendered.append(Rendered("", []))
        ids, mask = _tokenized(rendered, tokenizer)
        is_cut = np.diff(arrays.unlisted(ids)[1]) > (self.max_length or np.inf)
        is_unanswered = ~_has_ones(mask)
        if self.max_length:
            kept = arrays.tails if self.truncation_side == "left" else arrays.heads
            ids, mask = kept(ids, self.max_length), kept(mask, self.max_length)
        useless = {
            "has no answer of the assistant": is_unanswered,
            "has no token of the assistant within `max_length`": ~_has_ones(mask),
        }
        return PreparedValues([ids, mask], is_cut, dict(faults), useless)

    def _conversation(self, cells: Sequence[str]) -> tuple[Conversation, int]:
        """Returns a row's conversation, and how many of its messages come before a `completion`."""
        waiting = iter(cells)
        system, tools = (next(waiting) if name else "" for name in self.context_columns.values())
        if self.prompt:
            prompt = messages.text_or_messages_in(next(waiting), USER)
            completion = messages.text_or_messages_in(next(waiting), ASSISTANT)
            if not prompt:
                raise Malformed("has no prompt")
            prompt, completion = _without_repeated_prompt(prompt, completion)
        else:
            prompt, completion = [], messages.messages_in(next(waiting))
        whole = _with_system([*prompt, *completion], system)
        if len(whole) > MAX_MESSAGES:
            raise Malformed(f"has more than the limit of {MAX_MESSAGES:,} messages")
        return Conversation(whole, messages.tools_in(tools)), len(whole) - len(completion)

    def _unlearnt(self, whole: Sequence[Message], prompt_length: int) -> Collection[int]:
        """Returns the indices of the assistant's messages that the mask leaves out.

        In OpenAI's files, `weight: 0` marks such a message.
        """
        answers = [index for index, message in enumerate(whole) if message["role"] == ASSISTANT]
        first = {"all": 0, "last": max([prompt_length, *answers]), None: prompt_length}[
            self.train_on
        ]
        return {
            index for index in answers if index < first or whole[index].get("weight") in (0, "0")
        }

    def _template(self, tokenizer: Tokenizer, *, has_tools: bool) -> ChatTemplate:
        has_tools = has_tools or "tools" in self.variables
        source = self.template or source_of(tokenizer, has_tools=has_tools)
        if not source:
            raise ValueError(
                f"{self.pretrained} has no chat template. Name the model's instruction-tuned"
                " variant, or give a `template`"
            )
        return ChatTemplate(source, tokenizer, self.variables, self.date)


def _without_repeated_prompt(
    prompt: list[Message], completion: list[Message]
) -> tuple[list[Message], list[Message]]:
    """In many sets of preferences, `chosen` is a whole conversation that holds the prompt."""
    spoken = [(message["role"], messages.text_of(message).strip()) for message in completion]
    asked = prompt[-1]["role"], messages.text_of(prompt[-1]).strip()
    if not spoken or spoken[0][0] == ASSISTANT or asked not in spoken:
        return prompt, completion
    length = spoken.index(asked) + 1
    return completion[:length], completion[length:]


def _with_system(whole: list[Message], system: str) -> list[Message]:
    if not system.strip():
        return whole
    if whole[0]["role"] != SYSTEM:
        return [{"role": SYSTEM, "content": system}, *whole]
    if messages.text_of(whole[0]).strip() != system.strip():
        raise Malformed("has a system message, and another one in the column of `system`")
    return whole


def _tokenized(
    rendered: Sequence[Rendered], tokenizer: Tokenizer
) -> tuple[pa.ListArray, pa.ListArray]:
    """Returns the ids and the loss mask. A token counts if any of its characters is in a turn."""
    library = tokenizer.new_library()
    library.post_processor = None  # It would move the offsets of spaces.
    ids, masks, waiting = [as_lists([])], [np.zeros(0, bool)], iter(rendered)
    for batch in in_batches(
        pa.array([conversation.text for conversation in rendered], pa.string())
    ):
        encodings = library.encode_batch(batch, add_special_tokens=False)
        ids.append(as_lists([encoding.ids for encoding in encodings]))
        for encoding in encodings:
            starts, ends = np.array(encoding.offsets).reshape(-1, 2).T
            spans = sorted((start, end) for start, end in next(waiting).spans if start < end)
            turn_starts, turn_ends = np.array([*spans, (np.inf, np.inf)]).T
            masks.append(ends > turn_starts[np.searchsorted(turn_ends, starts, side="right")])
    lists = pa.concat_arrays(ids)
    mask = pa.array(np.concatenate(masks).astype(np.int64))
    return lists, arrays.listed(mask, arrays.unlisted(lists)[1])


def _has_ones(mask: pa.ListArray) -> arrays.Mask:
    return arrays.any_item(mask, lambda items: items.to_numpy() == 1)
