"""Measure the code size of workload.c under random gcc flags: ``python examples/measure_gcc.py > TABLE``.

gcc_sizes.csv is this script's output with gcc 12.2 for x86-64. A 1 is ``-fFLAG``, a 0 is ``-fno-FLAG``.
"""

import csv
import random
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).with_name("workload.c")
ROWS = 800
FLAGS = """
align-functions align-jumps align-loops asynchronous-unwind-tables caller-saves crossjumping dce
expensive-optimizations gcse guess-branch-probability if-conversion inline inline-functions ipa-cp-clone
jump-tables move-loop-invariants omit-frame-pointer optimize-sibling-calls peel-loops peephole2
reorder-blocks schedule-insns2 split-loops stack-protector-strong thread-jumps tree-ch tree-dominator-opts
tree-loop-optimize tree-loop-vectorize tree-pre tree-slp-vectorize tree-switch-conversion tree-vrp
unroll-loops unswitch-loops wrapv
""".split()  # noqa: SIM905


def code_size(switches: dict[str, bool]) -> int:
    """Compile the workload, and give the bytes that `size` counts as text."""
    flags = [f"-f{name}" if on else f"-fno-{name}" for name, on in switches.items()]
    flags = [flag.replace("no-stack-protector-strong", "no-stack-protector") for flag in flags]
    with tempfile.TemporaryDirectory() as folder:
        built = Path(folder, "workload.o")
        subprocess.run(["gcc", "-O2", *flags, "-c", SOURCE, "-o", built], check=True)
        return int(subprocess.check_output(["size", built], text=True).splitlines()[1].split()[0])


if __name__ == "__main__":
    coin, table = random.Random(0), csv.writer(sys.stdout, lineterminator="\n")
    table.writerow([*FLAGS, "bytes"])
    for _ in range(ROWS):
        switches = {name: coin.random() < 0.5 for name in FLAGS}
        table.writerow([*map(int, switches.values()), code_size(switches)])
