"""Reads the cells of a conversation, as `transformers`, TRL, OpenAI and ShareGPT spell them."""

import ast
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

SYSTEM, USER, ASSISTANT, TOOL = "system", "user", "assistant", "tool"
INSTRUCTING = (SYSTEM, "developer")
ROLES = (*INSTRUCTING, USER, ASSISTANT, TOOL, "ipython")
REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
MAX_MESSAGES = 1000
"""Some templates loop over all messages for each message."""

_CALLER = "function_call"
"""In ShareGPT's files, the role of a message whose text is a call in JSON."""

_ROLE_OF = {
    **{role: role for role in (*ROLES, _CALLER)},
    "human": USER,
    **dict.fromkeys(["gpt", "chatgpt", "bot", "model"], ASSISTANT),
    **dict.fromkeys(["observation", "function", "function_response"], TOOL),
}

_OF_NUMPY = re.compile(
    r"""(?P<string>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
    r"|(?P<gap>(?<=\})\s+(?=\{))|array\(|,\s*dtype=\w+\)"
)
"""What NumPy prints otherwise than Python, outside strings."""

Message = dict[str, Any]
Tool = dict[str, Any]


class Malformed(Exception):
    """A conversation cannot be rendered. The message is a sentence without its subject."""


@dataclass(frozen=True)
class Conversation:
    """What a chat template is given. A message's `content` is a string, text parts, or absent."""

    messages: list[Message]
    tools: list[Tool] | None = None

    @property
    def calls(self) -> Iterator[Tool]:
        """The `name` and the `arguments` of each tool call."""
        calls = (call for message in self.messages for call in message.get("tool_calls", ()))
        return map(function_of, calls)


def function_of(tool: Tool) -> Tool:
    """Returns the part of a tool or of a call that has its `name`. It may be the whole."""
    function = tool.get("function")
    return function if isinstance(function, dict) else tool


def text_of(message: Message) -> str:
    """Returns a message's content as one string."""
    content = message.get("content", "")
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def messages_in(cell: str) -> list[Message]:
    """Returns the messages of a list in JSON, or of one that Python has printed."""
    if not cell.strip():
        raise Malformed("is missing")
    items = _value_of(cell)
    if items is None:
        raise Malformed("is not JSON. A conversation is a list of {role, content}")
    if not _are_objects(items):
        raise Malformed("is not a list of {role, content}")
    if not items:
        raise Malformed("has no messages")
    return list(map(_message, items))


def text_or_messages_in(cell: str, role: str) -> list[Message]:
    """Returns the messages of a prompt or a completion. A plain text is one message of `role`."""
    value = _value_of(cell) if cell.lstrip().startswith(("[", "{")) else None
    items = [value] if isinstance(value, dict) else value
    if items and _are_objects(items) and all(map(_is_message, items)):
        return list(map(_message, items))
    return [{"role": role, "content": cell}] if cell.strip() else []


def tools_in(cell: str) -> list[Tool] | None:
    """Returns the definitions of a row's tools, or None if it has none."""
    tools = _value_of(cell) if cell.strip() else []
    if tools == []:
        return None
    return _named(tools, "has `tools` that are not a JSON list of functions with a `name`")


def _value_of(cell: str) -> Any:
    """Returns None for a cell that holds no data. pandas saves lists as they are printed."""
    for parse in json.loads, _printed:
        try:
            return parse(cell.strip())
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            continue
    return None


def _printed(cell: str) -> Any:
    def respelt(match: re.Match[str]) -> str:
        return match["string"] or ("," if match["gap"] else "")

    return ast.literal_eval(_OF_NUMPY.sub(respelt, cell))


def _are_objects(items: Any) -> bool:
    return isinstance(items, list) and all(isinstance(item, dict) for item in items)


def _is_message(item: dict[str, Any]) -> bool:
    has_content = not item.keys().isdisjoint(["content", "value", "tool_calls"])
    return has_content and _role_of(item) is not None


def _role_of(item: dict[str, Any]) -> str | None:
    return _ROLE_OF.get(str(item.get("role") or item.get("from")).lower())


def _message(item: dict[str, Any]) -> Message:
    """Returns a message as `transformers` hands it to a template, without keys that are null."""
    message = {key: value for key, value in item.items() if value is not None}
    if not (role := _role_of(message)):
        raise Malformed(f"has a message whose `role` is none of {', '.join(ROLES)}")
    if message.pop("from", None) and "value" in message:
        message["content"] = message.pop("value")
    calls = message.pop("content", "none") if role == _CALLER else message.pop(_CALLER, None)
    message["role"] = ASSISTANT if role == _CALLER else role
    if calls := calls or message.get("tool_calls"):
        calls = _value_of(calls) if isinstance(calls, str) else calls
        message["tool_calls"] = _named(calls, "has a tool call without a `name`")
        for arguments in (function_of(call).get("arguments") for call in message["tool_calls"]):
            if (
                isinstance(arguments, str)
                and arguments.lstrip().startswith("{")
                and _value_of(arguments) is None
            ):
                raise Malformed("has a tool call whose `arguments` are broken JSON")
    reasoning = next((message[key] for key in REASONING_KEYS if key in message), None)
    if reasoning is not None:
        if not isinstance(reasoning, str):
            raise Malformed("has a message whose reasoning is not a string")
        message = {"thinking": reasoning, **message, "reasoning_content": reasoning}
    if "content" in message or not (calls or reasoning):
        message["content"] = _content(message)
    return message


def _named(value: Any, fault: str) -> list[Tool]:
    tools = [value] if isinstance(value, dict) else value
    if not (
        _are_objects(tools)
        and all(isinstance(function_of(tool).get("name"), str) for tool in tools)
    ):
        raise Malformed(fault)
    return list(tools)


def _content(message: Message) -> str | list[dict[str, Any]]:
    """Returns a string or text parts. A tool's result may be any data, and becomes JSON."""
    content = message.get("content")
    if isinstance(content, str):
        return content
    if _are_objects(content):
        assert isinstance(content, list)
        if all(isinstance(part.get("text"), str) and "type" in part for part in content):
            return content if content or message["role"] == ASSISTANT else "[]"
    if message["role"] in (TOOL, "ipython") and content is not None:
        return json.dumps(content, ensure_ascii=False, default=str)
    raise Malformed("has a message whose `content` is not a string or a list of text parts")
