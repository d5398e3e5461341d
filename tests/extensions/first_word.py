from transforms.lazy import tf
from transforms.ops.base import Op


class FirstWord(Op):
    """Gives a string up to its first space."""

    takes = ("string",)
    gives = "string"

    def apply(self, values, fitted):
        return tf.strings.regex_replace(values, r"(?s) .*", "")
