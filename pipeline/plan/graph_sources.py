"""Where a job's graph comes from: declared features, a user's function, or an earlier output."""

import hashlib
import os
from dataclasses import dataclass
from typing import ClassVar

from pipeline.config.function import NO_FILE, PickledCallable
from pipeline.errors import ConfigError
from pipeline.plan.base_output import BaseOutput
from pipeline.plan.plan import Plan
from pipeline.runtime import storage
from transforms.graph.user_function import PickledFunction, UserFunction


@dataclass(frozen=True)
class DeclaredGraph:
    """A graph made by fitting the config's features on train.

    Attributes:
        files: The paths that the ops' options name.
        earlier: The output whose ids are to stay.
    """

    is_fitted: ClassVar[bool] = True

    files: tuple[str, ...]
    earlier: BaseOutput | None

    @property
    def content(self) -> object:
        """All that decides the graph, beside the config, the rows and the `files`."""
        return self.earlier and self.earlier.manifest.graph_checksum


@dataclass(frozen=True)
class UserGraph(DeclaredGraph):
    """A graph that tf.Transform fits from a `preprocessing_fn`, beside any declared features."""

    function: UserFunction

    @property
    def content(self) -> object:
        if isinstance(self.function, PickledFunction):
            # A pickle leaves out the code that it imports, so no two runs count as equal.
            return os.urandom(16).hex()
        return super().content, self.function.name, hashlib.sha256(self.function.source).hexdigest()


@dataclass(frozen=True)
class ReusedGraph:
    """The graph of an earlier output, applied unchanged. It has its own copies of all files."""

    is_fitted: ClassVar[bool] = False
    files: ClassVar[tuple[str, ...]] = ()
    earlier: ClassVar[None] = None

    base: BaseOutput

    @property
    def content(self) -> object:
        """The name of the run that wrote the graph."""
        return self.base.manifest.graph_run


GraphSource = DeclaredGraph | ReusedGraph


def graph_source_of(plan: Plan, base: BaseOutput | None) -> GraphSource:
    """Returns the source of a job's graph. Raises a ConfigError if a needed file is absent."""
    if base:
        return ReusedGraph(base)
    for path in plan.dag.files:
        if not storage.exists(path):
            raise ConfigError(f"features: there is no file {path}.")
    files, function_setting = tuple(plan.dag.files), plan.config.preprocessing_fn
    earlier = BaseOutput(plan.config.ids_from) if plan.config.ids_from else None
    if function_setting:
        return UserGraph(files, earlier, _function(function_setting, plan))
    return DeclaredGraph(files, earlier)


def _function(setting: str | PickledCallable, plan: Plan) -> UserFunction:
    config, features = plan.config, plan.dag.features.values()
    labels = config.targets.labels if config.function_makes_labels else ()
    columns = tuple(plan.function_columns)
    declared = frozenset(
        name for feature in features for name in [feature.name, *feature.extra_names]
    )
    if isinstance(setting, PickledCallable):
        return PickledFunction(
            setting.file, setting.pickled, setting.name, columns, labels, declared
        )
    path, _, name = setting.rpartition(":")
    if path.endswith(NO_FILE):
        raise ConfigError(
            f"preprocessing_fn: {name!r} was a callable, which a config file cannot hold. Give it"
            " again from Python, or put it in a file."
        )
    if not storage.exists(path):
        raise ConfigError(f"preprocessing_fn: there is no file {path}.")
    function = UserFunction(path, storage.read(path), name, columns, labels, declared)
    function.forget_edited_modules()
    return function
