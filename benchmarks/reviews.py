"""Leaving out the words of a review, for a sentiment model. Needs PyTorch, transformers and the peers.

The reviews were written for this benchmark, by a language model.
"""

from typing import Any

import numpy as np
from scipy.special import expit

import subcube as sc
from benchmarks import query_peers as peers
from benchmarks.common import nmse, print_table
from examples import sentiment

REVIEWS = [
    "The plot is not exactly original and the first hour drags, but the two leads are so warm and funny "
    "together that I never once wanted to leave my seat.",
    "I wanted to love this kettle. It looks wonderful on the counter and boils faster than my old one, yet "
    "the lid sticks, the handle gets uncomfortably hot, and after three weeks it began to leak. Customer "
    "service was polite and quick, which is something, but a replacement with the same faults is hardly a "
    "reason to recommend buying one.",
    "We booked four nights here for an anniversary, on the strength of the photographs, and for the first "
    "day I was sure we had made a mistake. Nobody was at the desk when we arrived, the lift was broken, and"
    " our room smelled faintly of paint. The shower took five minutes to run warm. Then things began to "
    "turn around. The owner noticed us dragging suitcases up the stairs, apologised without making excuses,"
    " and moved us to a corner room with a balcony over the harbour. Breakfast was simple but excellent: "
    "fresh bread, good coffee, and eggs cooked however we liked. The beds are firm, the walls are rather "
    "thin, and the gulls start shouting at dawn, so light sleepers should bring earplugs. Dinner was "
    "overpriced and a little dull, though the wine list almost made up for it. What stays with me is the "
    "staff, who remembered our names, lent us bicycles, and drove us to the station when our taxi failed to"
    " appear. It is not a polished place and it is certainly not cheap. Still, I have stayed in far grander"
    " hotels that I forgot within a week, and we are already planning to return.",
]
_TEST_ROWS = 200
_ANSWERS: dict[str, float] = {}


def _log_odds(words: Any, kept: Any) -> Any:
    texts = [" ".join(words[row]) for row in np.asarray(kept, bool)]
    if new := [text for text in dict.fromkeys(texts) if text not in _ANSWERS]:
        _ANSWERS.update(zip(new, sentiment.log_odds(new), strict=True))
    return np.array([_ANSWERS[text] for text in texts])


def _rows(review: str, output: str) -> Any:
    words = np.array(review.split())
    n, test = len(words), peers.uniform_rows(len(words), _TEST_ROWS, seed=99)

    def function(kept: Any) -> Any:
        return expit(_log_odds(words, kept)) if output == "probability" else _log_odds(words, kept)

    def faithfulness(predict: Any) -> float:
        return 1 - nmse(predict(test), function(test))

    for budget in (256, 512, 1024) if n < 100 else (256, 512):
        yield (
            n,
            output,
            budget,
            faithfulness(sc.learn(function, n, budget // 2).model.predict),
            max(map(faithfulness, peers.lightgbm(function, n, budget, 0))),
            faithfulness(peers.proxy_spex(function, n, budget, 0, search=False)),
            faithfulness(peers.sparse_transform(function, n, budget, 0)) if budget == 1024 else "too few",
        )


def faithfulness() -> None:
    """R^2 on fresh rows: ours from half of the queries that each peer gets."""
    print_table(
        "Reviews: faithfulness (R²)",
        ["Words", "Output", "Peers' queries", "subcube, from half", "LightGBM", "ProxySPEX", "SPEX"],
        (
            row
            for review in REVIEWS
            for output in ("log odds", "probability")
            for row in _rows(review, output)
        ),
    )


BENCHMARKS = {"faithfulness": faithfulness}
