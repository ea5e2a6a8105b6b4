"""Print benchmark tables: ``python -m benchmarks [SUITE | SUITE.NAME ...]``.

A suite is a module of this package with a mapping `BENCHMARKS` of names to functions.
"""

import sys
from importlib import import_module
from pathlib import Path


def main(wanted: list[str]) -> None:
    """Run the benchmarks named, or all of them."""
    files = sorted(Path(__file__).parent.glob("[!_]*.py"))
    for name in wanted or [file.stem for file in files if "\nBENCHMARKS" in file.read_text()]:
        suite, _, only = name.partition(".")
        benchmarks = import_module(f"benchmarks.{suite}").BENCHMARKS
        for key in [only] if only else benchmarks:
            benchmarks[key]()


if __name__ == "__main__":
    main(sys.argv[1:])
