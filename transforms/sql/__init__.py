"""SQL expressions with DuckDB's meaning, compiled to TensorFlow.

`syntax` parses the text, and `checking` gives it types. The result is a tree of `expressions`,
which evaluates itself on raw tensors. What an operator or a function does is in `functions`.
"""
