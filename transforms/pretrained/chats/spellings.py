"""The ways to spell one conversation, since each template takes only some of them.

Content is a string or a list of parts, and a call's arguments are an object or its JSON text.
"""

import json
from collections.abc import Callable, Iterator
from typing import Any

from transforms.pretrained.chats.messages import Conversation, Message, Tool, function_of, text_of

_SEARCHED = 16


def of(conversation: Conversation) -> Iterator[Conversation]:
    """Yields the conversation as it is given, then in its plainest spelling, then in the others."""
    yield conversation
    tried = [conversation]
    for content in text_of, _as_parts:
        for arguments in _as_object, _as_json:
            respelt = _respelt(conversation, content, arguments)
            if respelt not in tried:
                tried.append(respelt)
                yield respelt


def plainest(conversation: Conversation) -> Conversation:
    """Returns the spelling that `transformers` documents: strings, and arguments as objects."""
    return _respelt(conversation, text_of, _as_object)


def is_garbled(conversation: Conversation, text: str) -> bool:
    """Whether a template has printed parts as data, or has quoted or lost arguments in JSON."""
    contents = (message.get("content") for message in conversation.messages)
    part_lists = [content for content in contents if isinstance(content, list)]
    arguments = (call.get("arguments") for call in conversation.calls)
    json_texts = [value for value in arguments if isinstance(value, str)]
    # A template treats all messages of a role alike, and searching for each would be quadratic.
    return any(
        printed in text
        for parts in part_lists[:_SEARCHED]
        if parts
        for printed in (repr(parts), _as_json(parts))
    ) or any(value.strip() not in text for value in json_texts[:_SEARCHED])


def _respelt(
    conversation: Conversation, content: Callable[[Message], Any], arguments: Callable[[Any], Any]
) -> Conversation:
    def call_of(call: Tool) -> Tool:
        function = function_of(call)
        return _wrapped(call, function | {"arguments": arguments(function.get("arguments", {}))})

    messages = [message | {"content": content(message)} for message in conversation.messages]
    for message in messages:
        if message.get("tool_calls"):
            message["tool_calls"] = list(map(call_of, message["tool_calls"]))
    tools = conversation.tools
    return Conversation(messages, tools and [_wrapped(tool, function_of(tool)) for tool in tools])


def _wrapped(tool: Tool, function: Tool) -> Tool:
    """Returns a tool or a call in OpenAI's form, with its name under `function`."""
    outer = {"id": tool["id"]} if "id" in tool else {}
    outer = outer if function_of(tool) is tool else tool
    return {"type": "function", **outer, "function": function}


def _as_parts(message: Message) -> list[dict[str, Any]]:
    return [{"type": "text", "text": text_of(message)}]


def _as_object(arguments: Any) -> Any:
    try:
        return json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        return arguments


def _as_json(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
