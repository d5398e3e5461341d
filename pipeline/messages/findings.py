"""Findings: problems that would make a run's result misleading. Each kind has a stable code."""

from dataclasses import dataclass, field

CODES = {
    "few_keys": "The rows are so many copies of so few that the split cannot give its ratios.",
    "shared_rows": "Over 1% of a held-out split's rows are in train too.",
    "shared_keys": "Files that are split already share a value of `split.key`.",
    "label_in_key": "`split.key` has a label beside other columns, so the label decides the split.",
    "label_leak": "A feature reads a label, or an inferred feature equals one.",
    "unknown_classes": "Most rows of a held-out split have a class that train lacks.",
    "outside_domain": "An op is not defined for some values, and the feature has no `fill`.",
    "several_offsets": "Parts of the calendar are taken of times that are on several clocks.",
    "copied_file": "An input file has the content of another, so its rows would count twice.",
    "private_workers": "Dataflow's workers have neither public addresses nor an image.",
    "rounded_values": "New data has more digits than an earlier graph takes for its SQL.",
}


@dataclass(frozen=True)
class Finding:
    """A problem that stops the run unless `checks.allow` allows it.

    Attributes:
        message: The cause, with examples.
        choices: The ways to go on. Each key says when a way is right, and its value is the setting
            to paste.
        columns: The columns or features that the finding concerns, which `checks.allow` may list.
        counts: The figures in the message, by name.
    """

    code: str
    message: str
    choices: dict[str, str] = field(default_factory=dict)
    columns: tuple[str, ...] = ()
    counts: dict[str, int] = field(default_factory=dict)
