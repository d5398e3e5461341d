"""What a run can notice. Each kind has a code that never changes, and one of three outcomes."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

Outcome = Literal["stop", "mend", "note"]

STOPS = {
    # Files.
    "copied_file": "An input file has the content of another, so its rows would count twice.",
    "rows_in_cell": "The lines inside a quoted cell each look like a row of their own.",
    "stray_quote": "A quote is never closed, or runs into a later row.",
    "short_header": "The header has one cell fewer than the rows, and is not written as R does.",
    "doubtful_total": 'A last row starts with a word such as "Total", and holds no sum.',
    "unread_sheets": "Several sheets of a workbook have one header, and none is named.",
    "unsaved_formulas": "A workbook's formulas were saved without their values.",
    "several_arrays": "A JSON document has several arrays of objects, and none is named.",
    "absent_key": "No record of a file has a key that earlier records have.",
    "repeated_index": "A line of a LIBSVM file has two values for one index.",
    "split_folders": "A data set's folders or lists are splits, and the config would mix them.",
    # Columns.
    "mixed_values": "More cells than `max_rejected` allows lack the type of the column's others.",
    "numbers_in_text": "A column has numbers beside words, or with several units.",
    "ambiguous_comma": "The comma in `1,250` may be a decimal or a thousands mark.",
    "comma_lists": "Values such as `1,3` may be fractions, or lists of ids.",
    "thousands_points": "The points in a column of numbers may mark thousands.",
    "e_codes": "Values such as `12E3` may be codes, or numbers with an exponent.",
    "rounded_ids": "A spreadsheet has rounded ids to values such as `4.10005E+15`.",
    "sentinel": "A common number lies apart from all others, and may stand for a missing value.",
    "letter_case": "Short codes such as `Aa` and `AA` differ only in their letter case.",
    "unknown_spellings": "Held-out or new rows spell known categories otherwise than train.",
    "ambiguous_dates": "No date of a column shows whether the day or the month comes first.",
    "mixed_date_orders": "Some dates of a column have the day first, and some the month.",
    "unknown_date_format": "A column looks like dates, and no known format reads it.",
    "two_digit_years": "Years such as `45` may lie in either century.",
    "date_digits": "A column that is named as a date has six to eight digits, in an unknown order.",
    "serial_dates": "Numbers such as 45353 may be a spreadsheet's dates.",
    "several_offsets": "Parts of the calendar are taken of times that are on several clocks.",
    "key_spellings": "Keys match a side table's but for letter case, punctuation or leading zeros.",
    "no_match": "No row has a match in a side table.",
    # Boxes and masks.
    "bad_boxes": "More boxes than `max_rejected` allows have no area, or lie outside their image.",
    "turned_images": "EXIF turns an image, and nothing tells on which pixels it was annotated.",
    "mostly_unlabelled": "Most images of a YOLO data set, or of a split, have no file of labels.",
    "box_table": "A table has a row for each box, and the config has no `boxes`.",
    "class_spellings": "Classes of boxes, such as `Dog` and `dog`, differ only in spelling.",
    # Features.
    "label_leak": "A feature reads a label, or an inferred feature equals one.",
    "outside_domain": "An op is not defined for some values, and the feature has no `fill`.",
    "rounded_values": "New data has more digits than an earlier graph takes for its SQL.",
    "one_fold": "All of train is in one fold, so out-of-fold values say nothing.",
    "vocabulary_name": "The name of a shared vocabulary looks like a file.",
    "tokenizer_differs": "The graph's tokenizer gives other ids than the library for some texts.",
    "not_finite": "A `preprocessing_fn` returns NaN or infinity.",
    "missing_int": "A `preprocessing_fn` computes with the smallest int64, which means missing.",
    # Splits.
    "few_keys": "The rows are so many copies of so few that the split cannot give its ratios.",
    "shared_rows": "Over 1% of a held-out split's rows are in train too.",
    "shared_keys": "Files that are split already share a value of `split.key`.",
    "label_in_key": "`split.key` has a label beside other columns, so the label decides the split.",
    "unknown_classes": "Most rows of a held-out split have a class that train lacks.",
    # Series.
    "series_gaps": "Series are evenly spaced but for gaps, and `windows.every` is not set.",
    "stale_steps": "A filled step would repeat a history, or a value that is joined by its time.",
    "filled_rejects": "The step of a rejected or filtered row would get a filled label.",
    # New data for an earlier graph.
    "changed_ids": "A feature cannot keep the ids that it has in the output under `ids_from`.",
    "changed_lookup": "`predict` would join another side table than the exported model holds.",
    "no_past": "A history or a window needs earlier rows, and `past` is not given.",
    "rows_in_past": "The input and `past` share some rows.",
    "unlabelled_past": "A history is made of a label, and no file of `past` has that column.",
    "unrepeatable_split": "The earlier output's split cannot be applied to new data.",
    "fitted_rows": "New data has rows of whose labels the graph holds the means.",
    # The run.
    "too_few_rows": "The run has fewer rows to write than `checks.min_rows`.",
    "private_workers": "Dataflow's workers have neither public addresses nor an image.",
}
"""Several readings are sensible, or the result would leak or be skewed. Nothing is published."""

MENDS = {
    # Files.
    "title_row": "A line above the header is skipped as a title.",
    "row_names": "The header is one cell short, so each row's first cell is its name, as in R.",
    "total_row": "A row that holds the sums of other rows is rejected.",
    "nested_rows": "The rows are the one array of objects in a JSON document.",
    "folders_as_splits": "Folders such as `train`, or a data set's own lists, are the splits.",
    # Columns.
    "new_column": "A column that the first file lacks is missing wherever a file lacks it.",
    "dash_missing": "A dash among numbers is a missing value.",
    "unit_in_cells": "Cells such as `12 kg`, which all have one unit, are read as numbers.",
    "compact_dates": "Numbers such as 20240131 are read as dates.",
    "date_formats": "A column is read in several date formats, of which each cell fits one.",
    "merged_spellings": "Several spellings of one value are read as that value.",
    "two_classes": "A label of two whole numbers, such as -1 and 1, is stored as 0 and 1.",
    # Values.
    "filled_values": "Values that are infinite, or outside an op's domain, are filled.",
    "filled_steps": "Absent steps of a series are filled, as `windows.fill` says.",
    "new_ids": "Values that the output under `ids_from` lacks get ids after its own.",
    "background_images": "An image of a YOLO data set that has no file of labels has no box.",
    "converted_images": "Images that TensorFlow would decode otherwise are stored converted.",
}
"""There is one sensible reading, which the run takes."""

NOTES = {
    # Files.
    "rejected_rows": "Some rows could not be read or stored, and are listed under `rejected/`.",
    "rejected_boxes": "Some boxes are listed under `rejected/`, and their images are kept.",
    "unread_files": "Files of a data set are in no split, or lack their annotation or image.",
    "other_sheets": "A workbook has sheets of other tables, which were not read.",
    "cache_unavailable": "The cache could not take the run's rows.",
    # Appends.
    "known_file": "An append passes over a file whose content the output has already.",
    "extra_columns": "Appended files have columns that the output lacks.",
    "few_rows": "An append has under a tenth of the records of the output's median run.",
    "repeated_rows": "Most appended rows are in the output already.",
    # Columns.
    "left_out": "A column has a type that cannot be stored, or no column makes a feature.",
    "conversations": "A column of conversations is read as plain text.",
    "mostly_empty": "A column is missing in most or all of its rows.",
    "constant": "A column has one value in train, or equal quartiles.",
    "drift": "A column differs from train's, in a held-out split or in new data.",
    "unknown_values": "Many values are unknown to a vocabulary.",
    "possible_leak": "A feature all but gives the label away, or reads one of its sources.",
    "undelayed_label": "A history is made of the label, and has no `delay`.",
    # Values.
    "spellings": "A declared string, a key or a column of very many values has near-equal ones.",
    "class_numbers": "A label is stored as a few whole numbers that do not start at 0.",
    "unmatched_rows": "Some rows have no match in a side table.",
    "cut_text": "Some texts are longer than `max_length`.",
    # Splits.
    "also_in_train": "Some held-out rows are in train too.",
    "empty_split": "A split has no rows.",
    "uneven_split": "A split is far from its ratio.",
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
        is_passable: Whether the run could succeed if `checks.allow` listed it.
    """

    code: str
    message: str
    choices: dict[str, str] = field(default_factory=dict)
    columns: tuple[str, ...] = ()
    counts: dict[str, int] = field(default_factory=dict)
    is_passable: bool = True

    @property
    def outcome(self) -> Outcome:
        """What a run does about it, unless `checks` says otherwise."""
        [outcome] = (outcome for outcome, codes in OUTCOMES.items() if self.code in codes)
        return outcome


def distinct(findings: Iterable[Finding]) -> list[Finding]:
    """Drops repeats, and keeps the order."""
    return list({finding.message: finding for finding in findings}.values())
