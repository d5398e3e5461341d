"""An exported model, as the job calls it."""

import shutil
import tempfile
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from apache_beam.utils.shared import Shared

from pipeline.errors import ConfigError, DataError
from pipeline.output import exported, layout
from pipeline.output.exported import ExportedModel
from pipeline.plan.base_output import BaseOutput
from pipeline.runtime import storage
from transforms.columns import tensors
from transforms.columns.arrays import Ints
from transforms.columns.tensors import Values
from transforms.graph.loading import required_modules
from transforms.lazy import Tensor, import_in_turn, tf


@dataclass(frozen=True)
class Model:
    """A SavedModel whose function `answer` takes features. Each process loads one copy."""

    path: str
    features: list[str]
    columns: list[str]
    _shared: Shared = field(default_factory=Shared)

    @classmethod
    def at(cls, path: str, base: BaseOutput) -> "Model | None":
        """Returns the model in a folder, or None if that holds the graph alone.

        Raises a ConfigError unless it was exported with the graph of `base`.
        """
        if path == storage.join(base.folder, layout.SERVING):
            return None
        if not storage.exists(description := storage.join(path, exported.PATH)):
            raise ConfigError(
                f"{path} is no model that this version has exported. Save one with"
                f" `pipeline.Dataset({base.folder!r}).export(model, PATH)`."
            )
        model = ExportedModel.model_validate_json(storage.read(description))
        if model.graph != base.manifest.graph_checksum:
            raise ConfigError(
                f"{path} was exported with another graph than that of {base.folder}, so its ids and"
                " scales differ. Give the output that it was trained on."
            )
        return None if model.features is None else cls(path, model.features, model.columns)

    def answers(
        self, features: Mapping[str, Values], raw: Mapping[str, Tensor], bounds: Ints
    ) -> dict[str, Values]:
        """Returns the answer for each record, given the features and raw tensors of their rows."""
        rows = {name: tensors.from_numpy(features[name]) for name in self.features}
        module = self._shared.acquire(self._load, self.path)
        try:
            answers = module.answer(rows, dict(raw), tf.constant(np.asarray(bounds, np.int64)))
        except tf.errors.InvalidArgumentError as error:
            raise DataError(
                f"The model fails on some rows: {error.message.strip()[-500:]}"
            ) from None
        return {name: tensors.to_numpy(values) for name, values in answers.items()}

    def _load(self) -> Any:
        copy = tempfile.mkdtemp()  # TensorFlow cannot read every store that Beam can.
        storage.copy_tree(self.path, copy)
        for name in required_modules(Path(copy)):
            import_in_turn(name)
        module = tf.saved_model.load(copy)
        weakref.finalize(module, shutil.rmtree, copy, ignore_errors=True)
        return module
