"""Draw the README's picture: ``python examples/picture.py docs/gcc.png``. It needs the extra `plot`."""

import sys
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

import subcube as sc

table = pl.read_csv(Path(__file__).with_name("gcc_sizes.csv"))
model = sc.FourierRegressor(random_state=0).fit(table.drop("bytes"), table["bytes"]).model_

figure = Figure(figsize=(9, 4), layout="constrained")
left, right = (part.add_subplot() for part in figure.subfigures(1, 2))
sc.plot_terms(sc.interactions(model, "epistasis"), top=12, ax=left)
sc.plot_pairs(model, top=8, ax=right)
left.set_xlabel("Bytes added, on average", loc="center", fontsize=9)
left.set_title("Which gcc flags change code size", fontsize=10)
right.set_title("Which of them act together", fontsize=10)
figure.savefig(sys.argv[1], dpi=100)
