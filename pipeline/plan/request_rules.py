"""Takes from a config the rules that a served model must apply to its requests."""

from collections.abc import Collection

from pipeline.config.aggregates import AGGREGATES
from pipeline.config.model import Config
from transforms.serving.rules import RequestRules


def of(
    config: Config, tokenized: Collection[str], lists_with_gaps: Collection[str]
) -> RequestRules:
    """Returns the rules, given the columns that tokenizers make and the lists that have gaps."""
    histories = config.history.items()
    given = [name for join in config.join if join.serving == "given" for name in join.added]
    return RequestRules(
        longest={name: history.list_items for name, history in histories if history.list_items},
        required=[
            name
            for name, history in histories
            if history.aggregate and AGGREGATES[history.aggregate].type == "int"
        ],
        prepared=[*config.history, *given, *tokenized],
        with_lengths=lists_with_gaps,
    )
