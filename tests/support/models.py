"""Models whose behaviour the tests know."""

import threading

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder


def loan_policy(rows):
    """Denies exactly when the score is low and the debt is high."""
    denied = (rows["credit_score"] <= 640) & (rows["debt_to_income"] > 0.3)
    return np.where(denied, "denied", "approved")


def fit_loan_pipeline(X, y):
    columns = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["housing", "purpose", "education"]),
        ("drop", ["applied_on"]),
        remainder="passthrough",
    )
    boosting = HistGradientBoostingClassifier(max_iter=30, random_state=0)
    return make_pipeline(columns, boosting).fit(X, y)


def not_bad(texts):
    return ["positive" if {"not", "bad"} <= set(text.split()) else "negative" for text in texts]


def synthetic_reviews():
    rng = np.random.default_rng(0)
    words = ["the", "plot", "was", "but", "cast", "felt", "and", "not", "bad", "great", "dull"]
    texts = [" ".join(rng.choice(words, 6)) for _ in range(600)]
    return texts, ["positive" if "great" in text else "negative" for text in texts]


def red_square_image():
    image = np.random.default_rng(0).integers(90, size=(64, 64, 3), dtype=np.uint8)
    image[16:32, 32:48] = (255, 0, 0)
    return image


def has_red_square(images):
    return ((images[..., 0] > 220) & (images[..., 1] < 40)).sum(axis=(1, 2)) > 128


class Spy:
    """Wraps a function: keeps what it was given, and can be made to wait or to fail."""

    def __init__(self, function):
        self.function, self.batches, self.threads = function, [], set()
        self.error = None
        self.may_answer, self.is_waiting = threading.Event(), threading.Event()
        self.may_answer.set()

    def __call__(self, inputs):
        self.batches.append(inputs.copy() if hasattr(inputs, "copy") else inputs)
        self.threads.add(threading.current_thread())
        if not self.may_answer.is_set():
            self.is_waiting.set()
            assert self.may_answer.wait(60)
            self.is_waiting.clear()
        if self.error:
            raise self.error
        return self.function(inputs)

    @property
    def rows(self):
        return sum(len(batch) for batch in self.batches)

    def forget(self):
        self.batches.clear()
