"""Which words of a review, and which combinations of them, decide a language model's verdict?

pip install torch transformers
python examples/sentiment.py "Not bad at all, though never as funny as it thinks it is."
"""

import sys
from functools import cache

import numpy as np

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


@cache
def _classifier():
    from transformers import pipeline

    return pipeline("text-classification", model=MODEL, top_k=None, function_to_apply="none")


def log_odds(texts):
    """Give the model's log odds that each text is positive."""
    order = np.argsort([len(text) for text in texts])  # texts of like length need little padding
    odds = np.empty(len(texts))
    for k, scores in zip(order, _classifier()([texts[k] for k in order], batch_size=16), strict=True):
        odds[k] = sum(each["score"] * (1 if each["label"] == "POSITIVE" else -1) for each in scores)
    return odds


if __name__ == "__main__":
    import subcube as sc

    words = np.array(
        (" ".join(sys.argv[1:]) or "Not bad at all, though never as funny as it thinks.").split()
    )
    names = [f"{word}({place})" for place, word in enumerate(words)]
    print(sc.learn(lambda kept: log_odds([" ".join(words[row]) for row in kept]), names, budget=256))
