"""The config of a job that scores rows."""

from pipeline.config.model import Config
from pipeline.config.shapes.base import Shape


class Scoring(Config):
    """A config with `transform_from`, whose rows need no labels and are divided into no splits."""

    scores = True

    @classmethod
    def of(cls, config: Config) -> "Scoring":
        """Returns the same settings, for scoring."""
        return cls.model_construct(config.model_fields_set, **dict(config))

    @property
    def shape(self) -> Shape:
        return super().shape.for_scoring()
