"""SQL expressions with DuckDB's meaning, compiled to TensorFlow.

`syntax` parses the text, and `checking` gives it types. The result is a tree of `expressions`,
which `evaluating` computes on raw tensors. The operators and functions are in `functions`.
"""
