"""A pretrained tokenizer as its files describe it, run by Hugging Face's `tokenizers`."""

import functools
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from transforms.lazy import tf

MAIN_FILE = "tokenizer.json"
TOOL_TEMPLATE_FILE = "additional_chat_templates/tool_use.jinja"
FILES = (
    MAIN_FILE,
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "config.json",
    TOOL_TEMPLATE_FILE,
)
EXTRA = "Pretrained tokenizers need an extra: pip install 'recordmill[pretrained]'"

_USUAL_PAD_TOKENS = ("[PAD]", "<pad>")


@dataclass(frozen=True)
class Tokenizer:
    """A model's tokenizer, as the `FILES` that it has. Tokenizers with equal files are equal.

    Attributes:
        revision: The hub's commit, if the files come from there.
    """

    checksum: str
    files: Mapping[str, bytes] = field(compare=False, repr=False)
    revision: str | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, files: Mapping[str, bytes], revision: str | None = None) -> "Tokenizer":
        """Returns a tokenizer, given the content of each of its files by name."""
        checksums = [(name, hashlib.sha256(files[name]).digest()) for name in sorted(files)]
        return cls(hashlib.sha256(repr(checksums).encode()).hexdigest(), files, revision)

    @classmethod
    def stored_in(cls, folder: str) -> "Tokenizer":
        """Opens the copy among a graph's assets."""
        files = {}
        for name in FILES:
            if tf.io.gfile.exists(path := f"{folder}/{name}"):
                with tf.io.gfile.GFile(path, "rb") as file:
                    files[name] = bytes(file.read())
        return cls.of(files)

    @property
    def library(self) -> Any:
        """The library's tokenizer, which neither cuts nor pads. All threads share it."""
        return _shared(self)

    def new_library(self) -> Any:
        """Returns an unshared copy of `library`, for a caller that changes its settings."""
        try:
            import tokenizers
        except ImportError:
            raise ImportError(EXTRA) from None

        library = tokenizers.Tokenizer.from_buffer(self.files[MAIN_FILE])
        library.no_truncation()
        library.no_padding()
        if isinstance(library.model, tokenizers.models.BPE):
            library.model.dropout = None
        # As in `transformers`, the config may add tokens to those of the main file.
        config = self.settings("tokenizer_config.json")
        listed = sorted(
            config.get("added_tokens_decoder", {}).items(), key=lambda pair: int(pair[0])
        )
        library.add_tokens([tokenizers.AddedToken(**token) for _, token in listed])
        named = [*self.special_tokens.values(), *self._unnamed_special_tokens]
        added = {token.content for token in library.get_added_tokens_decoder().values()}
        library.add_special_tokens([token for token in named if token not in added])
        library.encode_special_tokens = bool(config.get("split_special_tokens"))
        return library

    @property
    def added_tokens(self) -> list[Any]:
        """The library's `AddedToken`s that are looked for in a text before it is cut into words."""
        tokens = self.library.get_added_tokens_decoder().values()
        return [
            token for token in tokens if not (token.special and self.library.encode_special_tokens)
        ]

    @property
    def truncation_side(self) -> str:
        """The side of a text that the model's makers cut: "left" or "right"."""
        in_main_file = (self.settings(MAIN_FILE).get("truncation") or {}).get("direction")
        side = self.settings("tokenizer_config.json").get("truncation_side") or in_main_file
        return str(side or "right").lower()

    def settings(self, name: str) -> Mapping[str, Any]:
        """Returns a JSON file, parsed and without a vocabulary. An absent file gives {}."""
        return _settings(self, name)

    @property
    def special_tokens(self) -> dict[str, str]:
        """The special tokens, by names such as `eos_token`."""
        config = self.settings("tokenizer_config.json")
        extra = config.get("extra_special_tokens")
        named = {**self.settings("special_tokens_map.json"), **config}
        named |= extra if isinstance(extra, dict) else {}
        tokens = {
            name: token.get("content") if isinstance(token, dict) else token
            for name, token in named.items()
            if name.endswith("_token")
        }
        return {name: token for name, token in tokens.items() if isinstance(token, str)}

    @property
    def _unnamed_special_tokens(self) -> list[str]:
        config = self.settings("tokenizer_config.json")
        listed = config.get("extra_special_tokens") or config.get("additional_special_tokens")
        tokens = listed.values() if isinstance(listed, dict) else listed or ()
        return [token["content"] if isinstance(token, dict) else token for token in tokens]

    def special_id(self, role: str) -> int | None:
        """Returns the id of the "bos", "eos", "pad" or another special token, if there is one."""
        if token := self.special_tokens.get(f"{role}_token"):
            return self.library.token_to_id(token)
        token_id = self.settings("config.json").get(f"{role}_token_id")
        return token_id if isinstance(token_id, int) and token_id >= 0 else None

    @property
    def pad_id(self) -> int | None:
        """The model's padding id. A model that has none, such as GPT-2, pads with its end token."""
        choices = [
            self.special_id("pad"),
            (self.settings(MAIN_FILE).get("padding") or {}).get("pad_id"),
            *map(self.library.token_to_id, _USUAL_PAD_TOKENS),
            self.special_id("eos"),
        ]
        return next((id_ for id_ in choices if id_ is not None), None)

    @property
    def unknown_id(self) -> int | None:
        """The id of text that the vocabulary cannot spell. A byte-level tokenizer has none."""
        model = self.settings(MAIN_FILE)["model"]
        token = model.get("unk_token")
        return self.library.token_to_id(token) if token else model.get("unk_id")


@functools.lru_cache(maxsize=8)
def _shared(tokenizer: Tokenizer) -> Any:
    return tokenizer.new_library()


@functools.lru_cache(maxsize=32)
def _settings(tokenizer: Tokenizer, name: str) -> dict[str, Any]:
    settings = json.loads(tokenizer.files.get(name, "{}"))
    if name == MAIN_FILE:
        settings["model"] |= {"vocab": None, "merges": None}
    return settings
