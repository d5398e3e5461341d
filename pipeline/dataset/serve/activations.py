"""Tells from a model's last op whether it gives logits or probabilities."""

from pipeline.errors import ConfigError
from transforms.lazy import Tensor

_PASSING = frozenset(
    [
        "Identity",
        "IdentityN",
        "Cast",
        "Reshape",
        "Squeeze",
        "ExpandDims",
        "StridedSlice",
        "EnsureShape",
    ]
)
_PROBABILITIES = frozenset(["Softmax", "Sigmoid"])
_LOGITS = frozenset(["LogSoftmax", "BiasAdd", "MatMul", "BatchMatMulV2", "Einsum"])


def are_logits(output: Tensor, stated: bool | None) -> bool:
    """Returns what the user has stated, or else what the last op shows, or raises a ConfigError."""
    if stated is not None:
        return stated
    op = _last_op(output)
    # Keras adds a layer's bias with a plain sum, in some versions.
    ops = [_last_op(operand) for operand in op.inputs] if op.type == "AddV2" else [op]
    if op.type in _PROBABILITIES:
        return False
    if any(candidate.type in _LOGITS for candidate in ops):
        return True
    raise ConfigError(
        f"The model ends in the op {op.type}, and not in a softmax, a sigmoid or a dense layer."
        " Give `from_logits=False` if its scores are probabilities, and `from_logits=True` if not."
    )


def _last_op(output: Tensor) -> Tensor:
    while output.op.type in _PASSING:
        output = output.op.inputs[output.value_index if output.op.type == "IdentityN" else 0]
    return output.op
