"""The view of a pair of token features that trains an encoder and a decoder."""

from collections.abc import Mapping

from pipeline.dataset.files import Files
from pipeline.errors import ConfigError
from transforms.lazy import Tensor, tf
from transforms.ops.interfaces import Tokenizing, marked


class Seq2Seq:
    """Makes the lists of an encoder and a decoder from a source and a target feature."""

    def __init__(self, files: Files, names: tuple[str, str], dropout: float) -> None:
        (self.source, self.target), self._dropout = names, dropout
        for name in names:
            if not (_marks(files, name) and files.feature(name).is_ragged):
                raise ConfigError(
                    f"seq2seq needs `tokens` features without `pad` or `pieces`, and {name!r} is"
                    " not one."
                )
        _, self._fitted = files.ops(self.target)[-1]
        self._has_start, self._has_end = _marks(files, self.target) or (False, False)

    @property
    def growth(self) -> int:
        """How much longer than the stored target the decoder's lists are."""
        return int(1 - self._has_start - self._has_end)

    def renamed(self, by_feature: Mapping[str, int]) -> dict[str, int]:
        """Maps values by feature to values by the name of each of the three `lists`."""
        origins = {
            "encoder_input": self.source,
            "decoder_input": self.target,
            "target": self.target,
        }
        return {
            name: by_feature[origin] for name, origin in origins.items() if origin in by_feature
        }

    def lists(self, features: Mapping[str, Tensor], seed: Tensor) -> dict[str, Tensor]:
        """Returns the encoder's input, the decoder's input and the target.

        The decoder reads the start mark and the words. Its target is the words and the end mark.
        """
        words = features[self.target][:, int(self._has_start) : -1 if self._has_end else None]
        input_words = words
        if self._dropout:
            draws = tf.random.stateless_uniform(tf.shape(words.values), tf.stack([seed, 0]))
            unknown = tf.constant(
                self._fitted.values.get("unknown_id", self._fitted.pad_id), tf.int64
            )
            input_words = words.with_values(tf.where(draws < self._dropout, unknown, words.values))
        return {
            "encoder_input": features[self.source],
            "decoder_input": marked(input_words, self._fitted, start=True, end=False),
            "target": marked(words, self._fitted, start=False, end=True),
        }


def as_triple(batch: dict[str, Tensor]) -> tuple[dict[str, Tensor], Tensor, Tensor]:
    """Returns Keras's (inputs, target, loss weights) of a padded or a packed batch."""
    target = batch.pop("target")
    if "target_length" in batch:
        is_token = tf.sequence_mask(batch.pop("target_length"), tf.shape(target)[1])
    else:
        is_token = batch.pop("target_segment_ids") > 0
        del batch["target_positions"]
    inputs = {name.replace("_input_", "_"): values for name, values in batch.items()}
    return inputs, target, tf.cast(is_token, tf.float32)


def _marks(files: Files, name: str) -> tuple[bool, bool] | None:
    for op, fitted in files.ops(name)[-1:]:
        if isinstance(op, Tokenizing):
            return op.marks(fitted)
    return None
