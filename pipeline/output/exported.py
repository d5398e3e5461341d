"""What an exported model says of itself, in a file beside TensorFlow's own."""

import pydantic

PATH = "assets.extra/recordmill.json"


class ExportedModel(pydantic.BaseModel, frozen=True, defer_build=True):
    """The description of a SavedModel that `Dataset.export` has written.

    Attributes:
        graph: The checksum of the graph that it was exported with.
        features: The graph's outputs that its function `answer` takes, or None if it has no model.
        columns: The raw columns that the function takes beside them.
    """

    graph: str
    features: list[str] | None = None
    columns: list[str] = []
