"""Files that earlier releases wrote. Never rewrite them: a new format version gets a new folder."""

import json
from pathlib import Path

import pandas as pd
import pytest

import subcube as sc

FOLDER = Path(__file__).parent / "v1"


@pytest.mark.parametrize(("name", "expected"), json.loads((FOLDER / "predictions.json").read_text()).items())
def test_version_1_opens_whole(name, expected, tmp_path):
    model = sc.load(FOLDER / f"{name}.json")
    assert model.predict(pd.read_csv(FOLDER / "rows.csv")).tolist() == pytest.approx(expected)
    model.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(
        (FOLDER / f"{name}.json").read_text()
    )
