"""The op that turns a conversation into ids, with a mask of the assistant's tokens."""

import collections
import datetime
from collections.abc import Sequence
from typing import Any, Self

import jinja2
import numpy as np
import pyarrow as pa
import pydantic

from transforms.columns import arrays
from transforms.ops.interfaces import PreparedValues
from transforms.ops.text.pretrained import PretrainedOp
from transforms.pretrained import conversations, sandbox
from transforms.pretrained.conversations import ASSISTANT, Malformed, Message, Rendered
from transforms.pretrained.encoding import as_lists, in_batches
from transforms.pretrained.tokenizer import Tokenizer

_EXAMPLE = [{"role": "user", "content": "Hello."}, {"role": ASSISTANT, "content": "Good day."}]


class Chat(PretrainedOp):
    """Applies a model's chat template to a JSON list of `{role, content}`, and tokenizes that.

    `NAME_loss_mask` is 1 for each token of the assistant's turns, and 0 for the others.

    Attributes:
        prompt: The column of a user's message, in place of a list of messages.
        completion: The column of the assistant's answer to that.
        system: The column of a system message before the prompt. It may be empty.
        template: The text of a Jinja template, in place of the model's own.
        variables: Further values for the template, such as `tools`.
        date: The day that the template's `strftime_now` gives.
    """

    prompt: str | None = None
    completion: str | None = None
    system: str | None = None
    template: str | None = None
    variables: dict[str, Any] = pydantic.Field({})
    date: datetime.date | None = None

    @pydantic.model_validator(mode="after")
    def _check_columns(self) -> Self:
        if (self.prompt or self.completion or self.system) and not (
            self.prompt and self.completion
        ):
            raise ValueError("give the columns of both the `prompt` and the `completion`")
        return self

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(self._columns_by_role.values())

    @property
    def beside_ids(self) -> tuple[str, ...]:
        return ("loss_mask",)

    @property
    def decodes_special_tokens(self) -> bool:
        return True

    def with_tokenizer(self, tokenizer: Tokenizer) -> Self:
        try:
            self._template(tokenizer).render(_EXAMPLE)
        except jinja2.TemplateSyntaxError as error:
            raise ValueError(f"the chat template, line {error.lineno}: {error.message}") from None
        except sandbox.OverLimit as error:
            raise ValueError(f"the chat template {error}") from None
        except Malformed as error:
            hint = ". Give the op a `date`" if "strftime_now" in str(error) else ""
            raise ValueError(f"a plain question with its answer {error}{hint}") from None
        return super().with_tokenizer(tokenizer)

    def prepare(self, texts: Sequence[pa.StringArray], tokenizer: Tokenizer) -> PreparedValues:
        template, count = self._template(tokenizer), len(texts[0])
        faults: dict[str, arrays.Mask] = collections.defaultdict(lambda: np.zeros(count, bool))
        rendered = []
        for row, cells in enumerate(zip(*(column.to_pylist() for column in texts), strict=True)):
            try:
                rendered.append(template.render(self._messages(cells)))
            except Malformed as error:
                faults[str(error)][row] = True
                rendered.append(Rendered("", []))
        ids, mask = _tokenized(rendered, tokenizer)
        is_cut = np.diff(arrays.unlisted(ids)[1]) > (self.max_length or np.inf)
        is_unanswered = ~_has_ones(mask)
        if self.max_length:
            ids, mask = (arrays.heads(lists, self.max_length) for lists in (ids, mask))
        useless = {
            "has no answer of the assistant": is_unanswered,
            "has no token of the assistant within `max_length`": ~_has_ones(mask),
        }
        return PreparedValues([ids, mask], is_cut, dict(faults), useless)

    @property
    def _columns_by_role(self) -> dict[str, str]:
        columns = {"system": self.system, "user": self.prompt, ASSISTANT: self.completion}
        return {role: column for role, column in columns.items() if column}

    def _messages(self, cells: Sequence[str]) -> list[Message]:
        if not self.prompt:
            return conversations.parse(cells[0])
        cells_by_role = zip(self._columns_by_role, cells, strict=True)
        contents = {role: cell for role, cell in cells_by_role if cell.strip()}
        if "user" not in contents:
            raise Malformed("has no prompt")
        return [{"role": role, "content": content} for role, content in contents.items()]

    def _template(self, tokenizer: Tokenizer) -> conversations.ChatTemplate:
        source = self.template or conversations.template_of(tokenizer)
        if not source:
            raise ValueError(
                f"{self.pretrained} has no chat template. Name the model's instruction-tuned"
                " variant, or give a `template`"
            )
        return conversations.ChatTemplate(source, tokenizer, self.variables, self.date)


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
            turn_starts, turn_ends = np.array(next(waiting).spans).reshape(-1, 2).T
            masks.append(
                ((starts[:, None] < turn_ends) & (ends[:, None] > turn_starts)).any(axis=1)
            )
    lists = pa.concat_arrays(ids)
    mask = pa.array(np.concatenate(masks).astype(np.int64))
    return lists, arrays.listed(mask, arrays.unlisted(lists)[1])


def _has_ones(mask: pa.ListArray) -> arrays.Mask:
    return arrays.any_item(mask, lambda items: items.to_numpy() == 1)
