"""Conversations, against `transformers`."""

import io
import itertools
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pipeline
from pipeline.errors import ConfigError, DataError
from tests.pretrained import CHAT_ML, as_jsonl, from_hub, library, public_texts, saved
from tests.steps import Steps
from tests.transforms.ops.test_pretrained import IN_ORDER, lists, odd_texts
from transforms.ops import parse_op
from transforms.pretrained.chats import sandbox
from transforms.pretrained.tokenizer import Tokenizer

TAGGED = (
    "{% for m in messages %}<|start|>{{ m.role }}:{% if m.role == 'assistant' %}"
    "{% generation %}{{ m.content | tojson }}{{ eos_token }}{% endgeneration %}"
    "{% else %}{{ m.content }}{% endif %}{% endfor %}"
)
THINKS_LAST = CHAT_ML.replace(
    "m.content +", "('<think>' if loop.last and m.role == 'assistant' else '') + m.content +"
)
WITH_TOOLS = "{% if tools %}Tools: {{ tools | tojson }}{% endif %}" + CHAT_ML.replace(
    "m.content + '<|end|>\\n' }}",
    "(m.content or '') }}{% for c in m.tool_calls %}<call>{{ c.function | tojson }}</call>"
    "{% endfor %}<|end|>",
)
TOOLS = [{"type": "function", "function": {"name": "tide"}}]
CALL = {
    "role": "assistant",
    "content": None,
    "tool_calls": [{"type": "function", "function": {"name": "tide", "arguments": {"a": 1}}}],
}
CALLED = '<call>{"name": "tide", "arguments": {"a": 1}}</call><|end|>'


def said(*contents):
    roles = itertools.cycle(["user", "assistant"])
    return [{"role": role, "content": one} for role, one in zip(roles, contents, strict=False)]


def steps(folder, chats, pretrained, **options):
    features = {"messages": {"op": "chat", "pretrained": pretrained, **options}}
    rows = chats if isinstance(chats, dict) else as_jsonl({"messages": one} for one in chats)
    return Steps(folder, rows, features=features, input={"max_rejected": 1}, **IN_ORDER)


def learnt(stored, folder):
    """Returns the text of each row's tokens whose mask is 1."""
    rows = zip(stored["messages"], stored["messages_loss_mask"], strict=True)
    return [library(folder).decode(ids[mask == 1], False) for ids, mask in rows]


def test_the_mask_covers_the_assistants_turns_with_their_ends(tmp_path, gpt):
    chats = [said("dog", "dog"), said("a", " b ", "c", "東京"), said("a", "b", "unanswered")]
    assert learnt(steps(tmp_path, chats, gpt).stored(), gpt) == [
        "dog<|end|>\n",
        " b <|end|>\n東京<|end|>\n",
        "b<|end|>\n",
    ]


def test_turns_are_found_where_a_template_changes_earlier_ones(tmp_path, gpt):
    chats = [said("dog", "dog", "b", "fox"), said("", "hello", "a", "b")[1:]]
    stored = steps(tmp_path, chats, gpt, template=THINKS_LAST).stored()
    assert learnt(stored, gpt) == [
        "dog<|end|>\n<think>fox<|end|>\n",
        "hello<|end|>\n<think>b<|end|>\n",
    ]


def texts_of(stored, folder):
    return [library(folder).decode(ids, False) for ids in stored["messages"]]


def test_the_columns_system_and_tools_are_used_without_being_named(tmp_path, gpt):
    chat = [*said("a"), CALL, {"role": "tool", "content": {"m": 3}}, said("", "b")[1]]
    rows = [{"messages": chat, "tools": TOOLS, "System": "Be brief."}, {"messages": said("c", "d")}]
    templates = {"default": CHAT_ML, "tool_use": WITH_TOOLS}
    listed = [{"name": name, "template": template} for name, template in templates.items()]
    folder = saved(tmp_path / "model", library(gpt), chat_template=listed)
    stored = steps(tmp_path, as_jsonl(rows), folder).stored()
    assert texts_of(stored, gpt) == [
        f"Tools: {json.dumps(TOOLS)}<|start|>system\nBe brief.<|end|><|start|>user\na<|end|>"
        f'<|start|>assistant\n{CALLED}<|start|>tool\n{{"m": 3}}<|end|><|start|>assistant\nb<|end|>',
        "<|start|>user\nc<|end|>\n<|start|>assistant\nd<|end|>\n",
    ]
    assert learnt(stored, gpt) == [f"{CALLED}b<|end|>", "d<|end|>\n"]


def test_tools_that_the_template_drops_reject_the_row_unless_they_are_dropped(tmp_path, gpt):
    rows = as_jsonl([{"messages": said("a", "b"), "tools": TOOLS}, {"messages": said("c", "d")}])
    [reject] = steps(tmp_path, rows, gpt).prepared.row_counts.examples
    assert "has tools, which the chat template drops" in reject["reason"]
    features = {"messages": {"op": "chat", "pretrained": gpt}}
    assert Steps(tmp_path, rows, features=features, drop="tools", **IN_ORDER).counts == {"train": 2}


@pytest.mark.slow
def test_a_system_column_that_only_a_late_row_has_is_used(tmp_path, gpt):
    rows = [{"messages": said(str(number), "b"), "filler": "x" * 2000} for number in range(6000)]
    rows[5555]["system"] = "Be brief."
    found = steps(tmp_path, as_jsonl(rows), gpt)
    stored = found.stored()
    assert "they have the column 'system' too" in found.explanations[0]
    assert [row for row, text in enumerate(texts_of(stored, gpt)) if "brief" in text] == [5555]


def test_the_spellings_that_people_have_give_one_result(tmp_path, gpt):
    function = CALL["tool_calls"][0]["function"]
    as_text = {"function": function | {"arguments": json.dumps(function["arguments"])}}
    result, answer = {"role": "tool", "content": "ok"}, said("", "b")[1]
    parts = [{"type": "text", "text": "a"}]
    shared = [
        ("Human", "a"),
        ("function_call", json.dumps(function)),
        ("observation", "ok"),
        ("gpt", "b"),
    ]
    chats = [
        [*said("a"), CALL, result, answer],
        [*said(parts), CALL, result, answer],
        [*said("a"), {"role": "assistant", "tool_calls": [as_text]}, result, answer],
        [*said("a"), {"role": "assistant", "function_call": function}, result, answer],
        [{"from": role, "value": value} for role, value in shared],
        repr([*said("a"), CALL, result, answer]),
        str(
            np.array(
                [*said("a"), CALL | {"tool_calls": np.array(CALL["tool_calls"])}, result, answer]
            )
        ),
    ]
    stored = steps(tmp_path, chats, gpt, template=WITH_TOOLS).stored()
    assert len(set(texts_of(stored, gpt))) == 1
    assert learnt(stored, gpt) == [f"{CALLED}b<|end|>"] * len(chats)


def test_parquets_structs_add_no_null_arguments(tmp_path, gpt):
    other = CALL | {"tool_calls": [{"function": {"name": "wind", "arguments": {"z": 'x":null,'}}}]}
    table = pa.table({"messages": [[*said("a"), CALL], [*said("a"), other]]})
    pq.write_table(table, file := io.BytesIO())
    stored = steps(tmp_path, {"a.parquet": file.getvalue()}, gpt, template=WITH_TOOLS).stored()
    called = json.dumps(other["tool_calls"][0]["function"])
    assert learnt(stored, gpt) == [CALLED, f"<call>{called}</call><|end|>"]


def calling(*arguments):
    calls = ({"function": {"name": "f", "arguments": given}} for given in arguments)
    return [[*said("a"), CALL | {"tool_calls": [call]}] for call in calls]


ODD_CALLS = calling({"a": 1, "b": 2}, {"b": 2, "a": 1.5}, {"y": None})


@pytest.mark.slow
def test_pythons_rows_and_frames_keep_each_calls_arguments(tmp_path, gpt):
    output = steps(tmp_path, ODD_CALLS, gpt, template=WITH_TOOLS).output()
    rows = [{"messages": chat} for chat in ODD_CALLS]
    for given in rows, pd.DataFrame(rows):
        found = pipeline.Dataset(output.path).transform(given)
        assert lists(found["messages"]) == lists(output.stored()["messages"])


def test_parquet_with_json_items_is_read_as_datasets_writes_it(tmp_path, gpt):
    texts = pa.array([json.dumps(message) for chat in ODD_CALLS for message in chat], pa.json_())
    pq.write_table(
        pa.table({"messages": pa.ListArray.from_arrays([0, 2, 4, 6], texts)}), file := io.BytesIO()
    )
    found, expected = (
        steps(tmp_path, chats, gpt, template=WITH_TOOLS).stored()["messages"]
        for chats in ({"a.parquet": file.getvalue()}, ODD_CALLS)
    )
    assert lists(found) == lists(expected)


def test_short_chats_are_not_taken_for_ids(tmp_path, gpt):
    rows = as_jsonl(
        {"messages": said(f"{n}+1", f"{n + 1}"), "system": f"s{n % 9}"} for n in range(200)
    )
    found = Steps(tmp_path, rows, features={"messages": {"op": "chat", "pretrained": gpt}})
    assert "messages" in found.plan.config.split.key


def test_prompts_and_completions_may_be_lists_of_messages(tmp_path, gpt):
    whole, data = said("a", "b", "c", "d"), '[{"role": "admin", "content": "x"}]'
    rows = [(whole[:3], whole[3:]), ("c", whole), (whole[:3], "d"), ("a", data)]
    rows = as_jsonl({"p": prompt, "c": completion} for prompt, completion in rows)
    stored = steps(tmp_path, rows, gpt, prompt="p", completion="c").stored()
    assert set(texts_of(stored, gpt)[:3]) == set(
        texts_of(steps(tmp_path, [whole], gpt).stored(), gpt)
    )
    assert learnt(stored, gpt) == [*["d<|end|>\n"] * 3, f"{data}<|end|>\n"]


@pytest.mark.parametrize(("template", "form"), [(CHAT_ML, "{}<|end|>\n"), (TAGGED, '"{}"<eos>')])
def test_the_mask_may_leave_out_earlier_answers(tmp_path, gpt, template, form):
    chat = said("a", "b", "c", "d", "e", "f")
    last = steps(tmp_path, [chat], gpt, template=template, train_on="last").stored()
    assert learnt(last, gpt) == [form.format("f")]
    chat[3]["weight"] = 0
    weighted = steps(tmp_path, [chat], gpt, template=template).stored()
    assert learnt(weighted, gpt) == [form.format("b") + form.format("f")]


def test_a_template_gets_the_reasoning_under_the_name_that_it_reads(tmp_path, gpt):
    template = CHAT_ML.replace("m.content +", "(m.reasoning_content or '') + m.content +")
    chat = [*said("a"), {"role": "assistant", "content": "b", "reasoning": "Hm. "}]
    assert learnt(steps(tmp_path, [chat], gpt, template=template).stored(), gpt) == [
        "Hm. b<|end|>\n"
    ]


def test_a_conversation_is_cut_on_the_tokenizers_side(tmp_path, gpt):
    folder = saved(tmp_path / "model", library(gpt), chat_template=CHAT_ML, truncation_side="left")
    stored = steps(tmp_path, [said("a b " * 40, "c")], folder, max_length=3).stored()
    assert texts_of(stored, gpt) == learnt(stored, gpt) == ["c<|end|>\n"]


def test_the_messages_that_are_rendered_grow_in_proportion(gpt, monkeypatch):
    render, counts = sandbox.render, []

    def counted(template, messages, **variables):
        counts.append(len(messages))
        return render(template, messages=messages, **variables)

    monkeypatch.setattr(sandbox, "render", counted)
    agent = [*said("a"), *[CALL, {"role": "tool", "content": "ok"}] * 499]
    chats = pa.array([json.dumps(said(*"ab" * 500)), json.dumps(agent)])
    op = parse_op({"op": "chat", "pretrained": gpt, "template": WITH_TOOLS})
    assert not op.prepare([chats], Tokenizer.stored_in(gpt)).faults
    assert sum(counts) < 7 * 2000


def test_parquet_csv_and_columns_give_the_same_ids(tmp_path, gpt):
    chat = [{"role": "system", "content": "Be brief."}, *said(" a\n", 'say "é" ')]
    pq.write_table(
        pa.table({"messages": [chat, [chat[1], chat[2] | {"name": "x"}]]}), file := io.BytesIO()
    )
    cell = json.dumps(chat).replace('"', '""')
    columns = as_jsonl([{key: one["content"] for key, one in zip("spc", chat, strict=True)}])
    found = [
        steps(tmp_path, {"a.parquet": file.getvalue()}, gpt),
        steps(tmp_path, {"a.csv": f'id,messages\n1,"{cell}"\n'}, gpt),
        steps(tmp_path, columns, gpt, system="s", prompt="p", completion="c"),
    ]
    text = "".join(f"<|start|>{one['role']}\n{one['content']}<|end|>\n" for one in chat)
    assert [lists(one.stored()["messages"])[0] for one in found] == [
        library(gpt).encode(text).ids
    ] * 3


@pytest.mark.parametrize(
    ("chat", "reason"),
    [
        (None, "is missing"),
        ("[{role: user}]", "is not JSON"),
        (["hello"], "is not a list of {role, content}"),
        ([], "has no messages"),
        (said(*"ab" * 501), "more than the limit of 1,000"),
        ([{"from": "narrator", "value": "a"}], "whose `role` is none of"),
        (said("a", None), "whose `content` is not a string"),
        (said([{"type": "image"}], "b"), "or a list of text parts"),
        ([*said("a"), CALL], "has a tool call, which the chat template drops"),
        ([*said("a"), said("a", "b")[1] | {"reasoning": "c"}], "has reasoning, which the chat"),
        (said("a"), "has no answer of the assistant"),
        (said("a b " * 40, "c"), "has no token of the assistant within `max_length`"),
        (said("refuse", "b"), "is refused by the chat template: Not that."),
    ],
)
def test_a_conversation_that_teaches_nothing_is_rejected_with_the_reason(
    tmp_path, gpt, chat, reason
):
    template = (
        "{% if messages[0].content == 'refuse' %}{{ raise_exception('Not that.') }}{% endif %}"
    )
    found = steps(
        tmp_path,
        [said("a", "b"), chat, said("c", "d")],
        gpt,
        max_length=40,
        template=template + CHAT_ML,
    )
    [reject] = found.prepared.row_counts.examples
    assert (reject["line"], reject["column"]) == (2, "messages") and reason in reject["reason"]
    assert learnt(found.stored(), gpt) == ["b<|end|>\n", "d<|end|>\n"]


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{{ messages.clear() }}", "unsafe"),
        ("{% for %}", "the chat template, line 1"),
        ("{{ strftime_now('%Y') }}" + CHAT_ML, "Give the op a `date`"),
    ],
)
def test_a_template_that_cannot_run_is_refused_before_the_job(tmp_path, gpt, template, message):
    with pytest.raises(ConfigError, match=message):
        steps(tmp_path, [said("a", "b")], gpt, template=template)


def test_a_template_gets_its_variables_and_its_date(tmp_path, gpt, bert):
    options = {"template": "{{ strftime_now('%Y') }}{{ mood }}" + CHAT_ML, "date": "2031-01-02"}
    stored = steps(tmp_path, [said("a", "b")], gpt, variables={"mood": "!"}, **options).stored()
    assert library(gpt).decode(stored["messages"][0]).startswith("2031!")
    with pytest.raises(ConfigError, match="has no chat template"):
        steps(tmp_path, [said("a", "b")], bert)


@pytest.mark.slow
def test_the_mask_is_padded_packed_and_transformed_with_its_ids(tmp_path, gpt):
    chats = [said("a", "b"), said("a b c", "fox", "d", "dog")]
    output = steps(tmp_path, chats, gpt).output()
    data, stored = pipeline.Dataset(output.path), output.stored()
    found = data.transform([{"messages": one} for one in chats])
    assert {name: lists(one) for name, one in found.items()} == {
        name: lists(one) for name, one in stored.items()
    }
    padded = next(data.numpy("train", 2, shuffle=False))
    assert padded.keys() == {*stored, "messages_length"} and learnt(padded, gpt) == learnt(
        stored, gpt
    )
    packed = next(data.numpy("train", 1, pack={"messages": 256}))
    assert packed.keys() == {*stored, "messages_segment_ids", "messages_positions"}
    assert learnt(packed, gpt) == ["".join(learnt(stored, gpt)[::-1])]
    assert data.inverse("messages", padded["messages"])[0].endswith("assistant\nb<|end|>\n")
    with pytest.raises(DataError, match="Row 1: column 'messages' is not JSON"):
        data.transform([{"messages": json.dumps(chats[0])}, {"messages": "hello"}])


@pytest.mark.slow
def test_conversations_that_are_read_as_plain_text_are_warned_of(tmp_path):
    rows = as_jsonl({"messages": said(f"question {n}", "a b c")} for n in range(40))
    assert Steps(tmp_path, rows).output().noticed("conversations") == ["messages"]


@pytest.mark.slow
def test_a_generation_tag_gives_the_mask_of_transformers(tmp_path, gpt):
    from transformers import PreTrainedTokenizerFast

    texts = [f"a{text}." for text in odd_texts(200)]
    chats = [said(*texts[at : at + 4]) for at in range(0, 200, 4)]
    expected = PreTrainedTokenizerFast.from_pretrained(gpt).apply_chat_template(
        chats, chat_template=TAGGED, return_assistant_tokens_mask=True
    )
    stored = steps(tmp_path, chats, gpt, template=TAGGED).stored()
    assert lists(stored["messages"]) == expected["input_ids"]
    assert lists(stored["messages_loss_mask"]) == expected["assistant_masks"]


@pytest.mark.slow
def test_a_real_models_ids_are_those_of_transformers(tmp_path, data):
    # AutoTokenizer would build GPT-2's pre-tokenizer anew, and so drop a step that the file has.
    from transformers import PreTrainedTokenizerFast

    folder, texts = from_hub("HuggingFaceTB/SmolLM2-135M-Instruct"), public_texts(data)[:40_000]
    chats = [said(*texts[at : at + 4]) for at in range(0, len(texts), 4)]
    stored = steps(tmp_path, chats, folder).stored()
    expected = PreTrainedTokenizerFast.from_pretrained(folder).apply_chat_template(chats)[
        "input_ids"
    ]
    assert lists(stored["messages"]) == expected
    first = {name: one[:50] for name, one in stored.items()}
    assert learnt(first, folder) == [
        f"{one[1]['content']}<|im_end|>\n{one[3]['content']}<|im_end|>\n" for one in chats[:50]
    ]
