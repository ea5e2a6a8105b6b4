import shutil
from html.parser import HTMLParser

import numpy as np
import pytest

import subcube as sc
from subcube.models.base import Summary
from subcube.models.classifier import PolynomialClassifier
from subcube.models.link import Link
from tests.analysis import models

NAMES = ["<script>", "$x^", "$a$ & </svg>", '"><img src=x onerror=alert(1)>', "温度", "bell\a", "long_" * 20]
TARGET = "</title><script>document.title='run'</script>"
SCORED = Summary(TARGET, 100, 20, "R^2", 0.9731, -0.01, (1.0, 2.0, 3.0), (1.1, 1.9, 3.2))
CLASSES = ["<b>", "$y$", "c"]


def example(kind):
    rng = np.random.default_rng(1)
    if kind == "polynomial":
        terms = {(i,): 1.0 + i for i in range(7)} | {(0, 1): -4.0, (3, 6): 2.0, (1, 2, 3, 6): 1.0}
        return sc.Polynomial(terms, NAMES, errors=dict.fromkeys(terms, 0.3)).with_summary(SCORED)
    if kind == "classifier":
        model = PolynomialClassifier(CLASSES, [models.polynomial(rng, NAMES, Link("logit")) for _ in CLASSES])
        return model.with_summary(Summary(TARGET, 9, 3, "Accuracy", 1.0, 0.3, tuple(CLASSES), tuple(CLASSES)))
    splits = [0, 1, -1, 2, -1, -1, 3, -1, 6, -1, -1]
    if kind == "distribution":
        return sc.TreeDistribution(splits, [1, 2, 0, 4, 1, 1], NAMES)
    if kind == "class tree":
        return sc.Tree(splits, rng.random((6, 3)), NAMES, CLASSES)
    return models.model(kind, rng, NAMES).with_summary(SCORED)


KINDS = ["polynomial", "classifier", "distribution", "class tree", "tree", "lifted with links"]


class Parsed(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    for kind in KINDS:
        sc.write_report(example(kind), folder / f"{kind}.html")
    return folder


@pytest.mark.parametrize("kind", KINDS)
def test_names_stay_text_and_nothing_is_fetched(kind, pages):
    for markup in ((pages / f"{kind}.html").read_text(), example(kind)._repr_html_()):
        page = Parsed(markup)
        assert not page.tags & {"script", "img", "b", "link"}
        assert "<script>" in page.text
        assert "$x^" in page.text
        assert "\a" not in page.text
        links = [value for name, value in page.attributes if name.endswith(("href", "src"))]
        assert all(link.startswith(("#", "data:")) for link in links)


def test_the_page_has_every_answer_and_is_reproducible(pages):
    markup = (pages / "polynomial.html").read_text()
    for words in ("0.9731", "against measured", "Leading terms", "act together", "by order", "proved best"):
        assert words in markup
    assert sc.write_report(example("polynomial")) == markup


@pytest.mark.parametrize(
    "model", [sc.Polynomial({}, 0), sc.Polynomial({(): 2.0}, 3), sc.Tree([-1], [1.0], 2)]
)
def test_a_constant_model_has_a_page(model):
    assert "The model" in sc.write_report(model)


def test_interactions_display_in_a_notebook():
    page = Parsed(sc.interactions(example("polynomial"), max_order=3)._repr_html_())
    assert "script" not in page.tags
    assert "<script> & $x^" in page.text


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


_CLIPPED = """[...document.querySelectorAll('svg text')].filter(text => {
    const own = text.getBoundingClientRect(), frame = text.closest('section').getBoundingClientRect();
    return own.left < frame.left || own.right > frame.right;
}).map(text => text.textContent)"""
_SMALLEST = """Math.min(...[...document.querySelectorAll('svg text')].map(
    text => parseFloat(getComputedStyle(text).fontSize) * text.ownerSVGElement.getScreenCTM().a))"""


@pytest.mark.parametrize("width", [375, 1280])
def test_the_page_fits_a_real_browser_offline(width, browser, pages):
    tab = browser.new_context(offline=True, viewport={"width": width, "height": 800}).new_page()
    events = []
    tab.on(
        "request", lambda request: request.url.startswith(("file:", "data:")) or events.append(request.url)
    )
    tab.on("console", lambda message: events.append(message.text))
    for kind in KINDS:
        tab.goto((pages / f"{kind}.html").as_uri())
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        assert tab.evaluate("document.scripts.length") == 0
        assert tab.evaluate(_CLIPPED) == []
        assert tab.evaluate(_SMALLEST) >= 8.5
        if kind == "polynomial":
            assert tab.title() == tab.inner_text("h1") == f"Model of {TARGET}"
            assert {"<script>", "$x^"} <= set(tab.locator("svg text").all_text_contents())
    assert events == []
