import numpy as np
import pytest
from matplotlib.figure import Figure

import subcube as sc

MODEL = sc.Polynomial(
    {(): 9.0, (0,): 3.0, (1, 2): -2.0, (0, 1, 2, 3): 1.0},
    ["$x^", "$b$", "c", "d"],
    errors={(): 0.1, (0,): 0.5, (1, 2): 0.1, (0, 1, 2, 3): 0.2},
)


@pytest.fixture
def ax():
    ax = Figure().add_subplot()
    yield ax
    ax.figure.draw_without_rendering()  # a name read as a formula would fail here


def test_terms_have_their_names_sizes_and_intervals(ax):
    assert sc.plot_terms(MODEL, top=2, ax=ax) is ax
    assert [label.get_text() for label in ax.get_yticklabels()] == ["$x^", "$b$ * c"]
    assert [bar.get_width() for bar in ax.patches] == [3, -2]
    np.testing.assert_allclose(ax.collections[0].get_segments()[0][:, 0], [3 - 0.98, 3 + 0.98])


def test_the_map_holds_the_pairs(ax):
    grid = sc.plot_pairs(MODEL, ax=ax).collections[0].get_array()
    assert [label.get_text() for label in ax.get_xticklabels()] == ["$b$", "c"]
    assert grid.tolist() == [[None, -8], [-8, None]]


def test_the_orders_share_the_variance(ax):
    heights = [bar.get_height() for bar in sc.plot_orders(MODEL, ax=ax).patches]
    assert heights == pytest.approx(np.array([9, 4, 0, 1]) / 14)


def test_the_fit_is_of_the_rows_given(ax):
    points = sc.plot_fit(MODEL, [[1, 1, 1, 1]], [10.5], ax=ax).collections[0].get_offsets()
    assert points.tolist() == [[10.5, 11]]


def test_a_large_tree_is_cut_short(ax):
    tree = sc.Tree([0, -1, 1, 2, -1, -1, -1], [1.5, 2, 3, 4], ["$x^", "b", "c"])
    texts = [text.get_text() for text in sc.plot_tree(tree, top=3, ax=ax).texts]
    assert texts == ["all rows", "not $x^", "1.5", "$x^", "not b", "2 leaves", "b", "4"]


@pytest.mark.parametrize(
    ("plot", "source"),
    [
        ("plot_tree", MODEL),
        ("plot_fit", MODEL),
        ("plot_terms", sc.Tree([-1], [1.0], 1)),
        ("plot_pairs", sc.interactions(MODEL)),
        ("plot_orders", sc.interactions(MODEL)),
    ],
)
def test_the_wrong_source_is_refused(plot, source):
    with pytest.raises(sc.SubcubeError):
        getattr(sc, plot)(source)
