"""A user's own `preprocessing_fn`."""

import functools
import os
import pickle
import sys
import types
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from transforms.columns.raw_column import RawColumn
from transforms.graph import user_modules
from transforms.lazy import Tensor, tf
from transforms.options import suggest
from transforms.sql.evaluating import with_derived


@dataclass(frozen=True)
class UserFunction:
    """A function that is sent to the workers as the source code of its file.

    Attributes:
        labels: The names under which the function must return the labels.
        declared: The names of the config's features, which are stored beside the function's.
    """

    path: str
    source: bytes
    name: str
    columns: tuple[RawColumn, ...]
    labels: tuple[str, ...]
    declared: frozenset[str] = frozenset()

    def __call__(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Calls the function on narrow raw tensors. Strings are cleaned as for other features."""
        function = self.load()
        raw = with_derived(inputs, self.columns)
        cleaned = {
            column.name: column.cleaned_tensor(
                column.converted(raw[column.name], column.type.narrow)
            )
            for column in self.columns
        }
        outputs = dict(function(cleaned))
        for path in self.own_modules():
            _mtimes_at_first_use.setdefault(path, _mtime(path))
        for label in self.labels:
            if label not in outputs:
                raise ValueError(f"it must return the label, under the name {label!r}")
        if clashing := self.declared & outputs.keys():
            raise ValueError(
                f"it returns {min(clashing)!r}, which the config stores already as a feature, a"
                " label or the weight. Leave that out, or give it another name"
            )
        for name, values in outputs.items():
            _check_storable(name, values)
        return outputs

    def load(self) -> Callable[[dict[str, Tensor]], Mapping[str, Tensor]]:
        """Returns the function itself."""
        names = vars(_module(self.path, self.source))
        if self.name not in names:
            functions = [name for name, value in names.items() if callable(value)]
            raise NameError(f"there is no {self.name!r}. {suggest(self.name, functions)}")
        return names[self.name]

    def own_modules(self) -> dict[str, str]:
        """Returns the names of the user's modules that the function may depend on, by file."""
        return user_modules.imported_by(self.path, self.source)

    def forget_edited_modules(self) -> None:
        """Unloads the user's modules if one was edited, so that the next job imports them anew.

        This matters in a process that runs several jobs, such as a notebook.
        """
        modules = self.own_modules()
        if any(_mtime(path) != _mtimes_at_first_use.get(path, _mtime(path)) for path in modules):
            _module.cache_clear()
            for path, name in modules.items():
                del sys.modules[name]
                _mtimes_at_first_use.pop(path, None)


class PickledFunction(UserFunction):
    """A callable that was given from Python. Its `source` is its pickle."""

    def load(self) -> Callable[[dict[str, Tensor]], Mapping[str, Tensor]]:
        return pickle.loads(self.source)

    def own_modules(self) -> dict[str, str]:
        return {}


_mtimes_at_first_use: dict[str, int] = {}
"""The modification time that each module's file had when the module was first used."""


def _mtime(path: str) -> int:
    return os.stat(path).st_mtime_ns


@functools.cache
def _module(path: str, source: bytes) -> types.ModuleType:
    module = sys.modules["recordmill_user_module"] = types.ModuleType("recordmill_user_module")
    module.__file__ = path
    sys.path.append(os.path.dirname(path))  # For its neighbours, where they exist.
    exec(compile(source, path, "exec"), vars(module))
    return module


def _check_storable(name: str, values: Tensor) -> None:
    if values.dtype not in (tf.float32, tf.int64, tf.string):
        raise TypeError(f"{name!r} is {values.dtype.name}. Cast it to float32, int64 or string")
    if isinstance(values, tf.SparseTensor) and values.shape.rank != 2:
        raise TypeError(f"{name!r} is sparse in more than one dimension, which cannot be stored")
    if isinstance(values, tf.RaggedTensor) and values.ragged_rank != 1:
        raise TypeError(f"{name!r} is ragged in more than one dimension, which cannot be stored")
