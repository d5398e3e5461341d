"""`python -m pipeline COMMAND`."""

from pipeline.commands import main

if __name__ == "__main__":
    main()
