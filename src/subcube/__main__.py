"""Run the command as ``python -m subcube``."""

from subcube.cli.main import main

if __name__ == "__main__":
    main()
