"""What a run can notice. Each kind has a code that never changes, and one of three outcomes."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

Outcome = Literal["stop", "mend", "note"]

STOPS = {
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
    "too_few_rows": "The run has fewer rows to write than `checks.min_rows`.",
    "rows_in_cell": "The lines inside a quoted cell each look like a row of their own.",
    "unread_sheets": "Several sheets of a workbook have one header, and none is named.",
    "unsaved_formulas": "A workbook's formulas were saved without their values.",
    "split_folders": "The folders above the classes are splits, and `input.files` mixes them.",
    "thousands_points": "The points in a column of numbers may mark thousands.",
    "e_codes": "Values such as `12E3` may be codes, or numbers with an exponent.",
    "rounded_ids": "A spreadsheet has rounded ids to values such as `4.10005E+15`.",
    "not_finite": "A `preprocessing_fn` returns NaN or infinity.",
}
"""Several readings are sensible, or the result would leak or be skewed. Nothing is published."""

MENDS = {
    # Files.
    "title_row": "A line above the header is skipped as a title.",
    "row_names": "The header is one cell short, so each row's first cell is its name, as in R.",
    # Columns.
    "new_column": "A column that the first file lacks is missing wherever a file lacks it.",
    "dash_missing": "A dash among numbers is a missing value.",
    "merged_spellings": "Several spellings of one value are read as that value.",
    # Values.
    "converted_images": "Images that TensorFlow would decode otherwise are stored converted.",
}
"""There is one sensible reading, which the run takes."""

NOTES = {
    # Files.
    "rejected_rows": "Some rows could not be read or stored, and are listed under `rejected/`.",
    "known_file": "An append passes over a file whose content the output has already.",
    "extra_columns": "Appended files have columns that the output lacks.",
    "cache_unavailable": "The cache could not take the run's rows.",
    "total_row": "A last row looks like a row of totals.",
    "repeated_index": "A line of a LIBSVM file repeats an index.",
    "other_sheets": "A workbook has sheets of other tables, which were not read.",
    # Columns.
    "doubtful_type": "A column may have another type than the one that was inferred.",
    "left_out": "A column has a type that cannot be stored, or no column makes a feature.",
    "trimmed_text": "An expression trims a text that a tokenizer then reads.",
    "conversations": "A column of conversations is read as plain text.",
    "mostly_empty": "A column is missing in most or all of its rows.",
    "constant": "A column has one value in train, or equal quartiles.",
    "drift": "A column differs from train's, in a held-out split or in new data.",
    "unknown_values": "Many values are unknown to a vocabulary.",
    "vocabulary_name": "The name of a shared vocabulary looks like a file.",
    "possible_leak": "A feature all but gives the label away, or reads one of its sources.",
    # Values.
    "sentinel": "A number lies apart from all others, and may stand for a missing value.",
    "spellings": "One category has several spellings.",
    "class_numbers": "A label's classes are not numbered from 0.",
    "missing_int": "A `preprocessing_fn` gets the smallest int64 for a missing value.",
    "unmatched_rows": "Some rows have no match in a side table.",
    "filled_values": "Values that are infinite, or outside an op's domain, are filled.",
    "cut_text": "Some texts are longer than `max_length`.",
    "tokenizer_differs": "The graph's tokenizer gives other ids than the library for some texts.",
    # Splits.
    "also_in_train": "Some held-out rows are in train too.",
    "empty_split": "A split has no rows.",
    "uneven_split": "A split is far from its ratio.",
    "one_fold": "All of train is in one fold, so out-of-fold values say nothing.",
    "rows_in_no_record": "Some rows are in no group or window.",
    "imbalance": "A label's commonest class has over ten times the rows of its rarest.",
    "rare_classes": "A few held-out rows have a class that train lacks.",
}
"""The values are right, and the data is notable."""

OUTCOMES: dict[Outcome, dict[str, str]] = {"stop": STOPS, "mend": MENDS, "note": NOTES}
CODES = STOPS | MENDS | NOTES


@dataclass(frozen=True)
class Finding:
    """One thing that a run has noticed.

    Attributes:
        message: The cause, with examples.
        choices: For a stop, each way on: when it is the right one, and the setting to paste.
        columns: The columns or features that it concerns, which `checks.allow` may list.
        counts: The figures in the message, by name.
    """

    code: str
    message: str
    choices: dict[str, str] = field(default_factory=dict)
    columns: tuple[str, ...] = ()
    counts: dict[str, int] = field(default_factory=dict)

    @property
    def outcome(self) -> Outcome:
        """What a run does about it, unless `checks` says otherwise."""
        [outcome] = (outcome for outcome, codes in OUTCOMES.items() if self.code in codes)
        return outcome


def distinct(findings: Iterable[Finding]) -> list[Finding]:
    """Drops repeats, and keeps the order."""
    return list({finding.message: finding for finding in findings}.values())
