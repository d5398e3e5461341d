"""What every stage is told about its job."""

import math
from dataclasses import dataclass

from pipeline import storage
from pipeline.errors import ConfigError
from pipeline.output.staging import Staging
from pipeline.plan import Plan
from pipeline.spool import Spool
from transforms.user import UserFunction


@dataclass(frozen=True)
class Sizes:
    """Thresholds, which tests shrink so that a few rows take the path of a large input.

    Attributes:
        bucket_bytes: Statistics are merged by bucket, so a change moves their last bits.
        shard_bytes: The most raw bytes for a shard, unless the config gives their number.
        fan_out: The most pieces into which a table is cut in one round of an exchange.
    """

    block_bytes: int = 16 * 2**20
    bucket_bytes: int = 16 * 2**20
    shard_bytes: int = 64 * 2**20
    fan_out: int = 256


def function_of(plan: Plan) -> UserFunction | None:
    """Reads the source of the user's function, if there is one to fit."""
    if not plan.config.preprocessing_fn or plan.config.transform_from:
        return None
    path, _, name = plan.config.preprocessing_fn.rpartition(":")
    if not storage.exists(path):
        raise ConfigError(f"preprocessing_fn: there is no file {path}.")
    label = plan.label.name if plan.label else None
    return UserFunction(path, storage.read(path), name, tuple(plan.inputs), label)


@dataclass(frozen=True)
class Context:
    """A plan, and where and at what scale to carry it out.

    Attributes:
        input_bytes: A rough size of the input. It shapes the work and never the result.
        warnings: What the launcher has found, for the manifest.
    """

    plan: Plan
    staging: Staging
    spool: Spool
    input_bytes: int
    sizes: Sizes = Sizes()
    warnings: tuple[str, ...] = ()
    function: UserFunction | None = None

    @property
    def rounds(self) -> int:
        """How many rounds an exchange takes to reach all its parts."""
        parts = max(self.input_bytes / self.sizes.bucket_bytes, 2)
        return math.ceil(math.log(parts, self.sizes.fan_out))
