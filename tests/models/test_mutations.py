import numpy as np
import pytest

import subcube as sc
from subcube.models.binarize import binarize

WILD, PLACES = "NYAE", (7, 42, 104, 9)
CHOICES = ("NY", "YFN", "AG*", "EK")


@pytest.fixture
def letters(rng):
    return [WILD, *("".join(rng.choice(list(site)) for site in CHOICES) for _ in range(150))]


def listed(letters, separator=":"):
    changes = (zip(WILD, PLACES, row, strict=True) for row in letters)
    return [separator.join(f"{w}{p}{m}" for w, p, m in row if w != m) or "WT" for row in changes]


@pytest.mark.parametrize("separator", [":", " ", "+", ", ", "/", "_", "-"])
def test_lists_of_substitutions_give_the_letter_at_each_site(letters, separator):
    encoding, bits = binarize({"mutant": listed(letters, separator)})
    assert encoding.names == ("N7=Y", "E9=K", "Y42=Y", "Y42=F", "Y42=N", "A104=A", "A104=*", "A104=G")
    for name, column in zip(encoding.names, bits.to_rows().T, strict=True):
        assert column.tolist() == [row[PLACES.index(int(name[1:-2]))] == name[-1] for row in letters]
    assert (encoding.encode(encoding.decode(bits)).words == bits.words).all()


def test_effects_are_measured_from_the_wild_type(letters, run, tmp_path):
    fitness = [
        1 + 2 * (row[0] == "Y") - 3 * (row[0] == "Y" and row[1] == "F") + (row[3] == "K") for row in letters
    ]
    text = "\n".join(["mutant,y", *map("{},{}".format, listed(letters), fitness)])
    assert run("fit", "-", "--target", "y", "-o", tmp_path / "m.json", input=text).exit_code == 0
    model = sc.load(tmp_path / "m.json")
    found = sc.interactions(model, "reference-epistasis", 2)
    assert [found[()], found["N7=Y"], found["N7=Y", "Y42=F"]] == pytest.approx([1, 2, -3])
    assert sc.optimize(model).input.tolist() == ["N7Y:E9K"]
    for cell, cause in (
        ("Q5R", "changes Q5"),
        ("N7Y:N7W", "one substitution"),
        ("", "Write WT"),
        ("N7W", "'W'"),
    ):
        with pytest.raises(sc.SubcubeError, match=cause):
            model.predict({"mutant": ["WT", cell]})


def test_a_list_that_only_names_its_row_or_repeats_other_columns_is_set_aside(letters):
    singles = binarize({"mutant": [f"A{i}G" for i in range(40)], "buried": np.arange(40) % 2})[0]
    assert singles.set_aside == "mutant (identifier)"
    columns = {f"site{i}": [row[i] for row in letters] for i in range(4)}
    assert binarize({"mutant": listed(letters), **columns})[0].set_aside == "mutant (repeats other columns)"
