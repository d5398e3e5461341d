"""From input files to chunks of typed rows, with the bad ones set aside."""
