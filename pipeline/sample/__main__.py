"""Prints the sample: `python -m pipeline.sample > customers.csv`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.stdout.buffer.write(Path(__file__).with_name("customers.csv").read_bytes())
