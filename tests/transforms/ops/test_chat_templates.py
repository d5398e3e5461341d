"""The real templates that TRL's package holds, against `transformers` and TRL's own masks.

Run it with `-rP` to see how many conversations each reason rejects.
"""

import collections
import datetime
import itertools
import json
import os
import random
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

from tests.pretrained import library, saved
from transforms.ops import parse_op
from transforms.pretrained.tokenizer import Tokenizer

pytestmark = pytest.mark.slow

DATE = datetime.date(2031, 1, 2)
SPECIAL = re.compile(r"<[^<>\s'\"]*(?:\"[^<>\s'\"]*)?>|\[/?[A-Z_]+\]")
TAGGED = re.compile(r"\{%[-+]?\s*generation")
OF_THINKING = re.compile(r"(?s)thought\d+x.*?</think>|</?think>|<\|channel>thought|\s")
"""A model's prompt may or may not hold these. TRL's masks differ in them among themselves."""


def generated(seed):
    """Returns messages and tools. The assistant's words are `said1x`, and the others `heard2x`."""
    chosen, numbers = random.Random(seed), itertools.count()
    has_tools, has_system, has_parts = seed % 2, seed % 3 == 0, seed % 5 == 0
    thinking = [None, None, None, None, "reasoning", "reasoning_content", "inline"][seed % 7]

    def text(kind):
        return f"{kind}{next(numbers)}x" + chosen.choice(["", " é東", ' "a"\n1.'])

    def message(role, kind):
        content = text(kind)
        return {
            "role": role,
            "content": [{"type": "text", "text": content}] if has_parts else content,
        }

    def call():
        function = {"name": "tide", "arguments": {"port": f"said{next(numbers)}x", "days": 2}}
        return {"id": f"{next(numbers):09}", "type": "function", "function": function}

    messages = [message("system", "heard")] if has_system else []
    for _ in range(chosen.randint(1, 3)):
        messages.append(message("user", "heard"))
        for _ in range(chosen.randint(0, 2) if has_tools else 0):
            calls = [call() for _ in range(chosen.choice([1, 1, 1, 2]))]
            content = chosen.choice([None, None, "", text("said")])
            messages.append({"role": "assistant", "content": content, "tool_calls": calls})
            for made in calls:
                result = {"role": "tool", "content": text("heard"), "name": "tide"}
                messages.append(result | {"tool_call_id": made["id"]})
        answer = message("assistant", "said")
        if thinking == "inline":
            answer["content"] = f"<think>\n{text('thought')}\n</think>\n\n{text('said')}"
        elif thinking:
            answer[thinking] = text("thought")
        messages.append(answer)
    port = {"port": {"type": "string", "description": "Where."}}
    parameters = {"type": "object", "properties": port, "required": ["port"]}
    function = {"name": "tide", "description": "heard999x", "parameters": parameters}
    return messages, [{"type": "function", "function": function}] if has_tools else None


CHATS = [generated(seed) for seed in range(21)]


def respelt(messages):
    """Yields the messages as they are, and as a user of `transformers` would mend them."""
    yield messages
    for as_parts, as_json in itertools.product([False, True], repeat=2):
        mended = json.loads(json.dumps(messages))
        for message in mended:
            content = message["content"] or ""
            content = content if isinstance(content, str) else content[0]["text"]
            message["content"] = [{"type": "text", "text": content}] if as_parts else content
            for call in message.get("tool_calls", ()) if as_json else ():
                call["function"]["arguments"] = json.dumps(call["function"]["arguments"])
        yield mended


def applied(oracle, template, messages, tools, **options):
    try:
        return oracle.apply_chat_template(messages, tools=tools, chat_template=template, **options)
    except Exception:  # Templates raise whatever they like.
        return None


def usable_spellings(oracle, template, messages, tools):
    """Yields those whose text has all words but the thoughts of earlier answers, and no parts."""
    needed = re.findall(r"(?:said|heard)\d+x", json.dumps([messages, tools]))
    needed += re.findall(r"thought\d+x", json.dumps(messages[-1]))
    for chat in respelt(messages):
        text = applied(oracle, template, chat, tools, tokenize=False) or ""
        if all(word in text for word in needed) and not re.search(r"""type['"]: ['"]text""", text):
            yield chat


@pytest.fixture(scope="module")
def templates():
    if not (folder := os.environ.get("RECORDMILL_TRL")):
        pytest.skip("RECORDMILL_TRL names no folder with TRL")
    paths = sorted(Path(folder, "trl/chat_templates").glob("*.jinja"))
    return {path.stem: path.read_text() for path in paths}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, gpt, templates):
    """A tokenizer of bytes, in which the markers of all the templates are special tokens."""
    tokenizer = library(gpt)
    tokenizer.add_special_tokens(sorted(set(SPECIAL.findall("".join(templates.values())))))
    return saved(tmp_path_factory.mktemp("trl"), tokenizer, bos_token="<s>", eos_token="<eos>")


def test_each_conversation_is_stored_as_transformers_does_or_has_a_reason(
    templates, folder, monkeypatch
):
    from transformers import PreTrainedTokenizerFast

    monkeypatch.setattr(
        "transformers.utils.chat_template_utils.datetime", SimpleNamespace(now=lambda: DATE)
    )
    oracle, tokenizer = PreTrainedTokenizerFast.from_pretrained(folder), Tokenizer.stored_in(folder)
    cells = [pa.array([json.dumps(chat[part] or []) for chat in CHATS]) for part in (1, 0)]
    counts, faults = collections.Counter(), []

    def text_of(ids):
        return tokenizer.library.decode(list(ids), False)

    for name, template in templates.items():
        options = {"pretrained": folder, "template": template, "tools": "tools", "date": DATE}
        prepared = parse_op({"op": "chat", **options}).prepare(cells, tokenizer)
        reasons = {
            row: why for why, rows in prepared.faults.items() for row in np.flatnonzero(rows)
        }
        for row, (messages, tools) in enumerate(CHATS):
            chat = next(usable_spellings(oracle, template, messages, tools), None)
            if row in reasons or not chat:
                counts[reasons.get(row, "").partition(":")[0]] += 1
                faults += [(name, row, reasons.get(row))] if chat or row not in reasons else []
                continue
            counts["stored" if chat is messages else "stored in another spelling"] += 1
            ids, mask = (np.array(column[row].as_py()) for column in prepared.columns)
            is_tagged = bool(TAGGED.search(template))
            expected = applied(
                oracle, template, chat, tools, return_assistant_tokens_mask=is_tagged
            )
            learnt, unlearnt = text_of(ids[mask == 1]), text_of(ids[mask == 0])
            if ids.tolist() != expected["input_ids"]:
                faults.append((name, row, "ids"))
            elif is_tagged:
                faults += [(name, row, "tags")] * (mask.tolist() != expected["assistant_masks"])
            elif re.search(r"heard\d", learnt) or re.search(r"(said|thought)\d", unlearnt):
                faults.append((name, row, "words"))
            elif twin := templates.get(f"{name}_training"):
                of_trl = applied(oracle, twin, chat, tools, return_assistant_tokens_mask=True)
                if of_trl and of_trl["input_ids"] == ids.tolist():
                    counts["of these, compared with TRL's mask"] += 1
                    differing = text_of(ids[mask != np.array(of_trl["assistant_masks"])])
                    faults += [(name, row, differing)] * bool(OF_THINKING.sub("", differing))
    print(
        f"{len(templates)} templates and {len(CHATS)} conversations:",
        *counts.most_common(),
        sep="\n",
    )
    assert not faults, "\n".join(map(repr, faults[:60]))
    assert counts["stored"] > counts.total() / 2
