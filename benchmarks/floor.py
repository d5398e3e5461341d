"""What no way of doing the click job can avoid: import TensorFlow, parse, and write as many bytes.

Usage: floor.py FILE.csv BYTES_PER_ROW OUTPUT_DIR
"""

import importlib
import sys
from pathlib import Path

import pyarrow.csv


def main(source: str, bytes_per_row: str, output: str) -> None:
    importlib.import_module("tensorflow")
    Path(output).mkdir(parents=True)
    with open(Path(output, "bytes"), "wb") as file:
        for batch in pyarrow.csv.open_csv(source):
            file.write(bytes(len(batch) * int(bytes_per_row)))


if __name__ == "__main__":
    main(*sys.argv[1:4])
