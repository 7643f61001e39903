"""torch is no test dependency, so its tests run only where it is installed."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import anchors_widget as aw

X = pd.DataFrame(np.random.default_rng(0).random((300, 2)), columns=["a", "b"])


class Pipeline:
    """A stand-in for the base class of that name in transformers."""

    __module__ = "transformers.pipelines"

    def __call__(self, texts, top_k, batch_size):
        chances = [0.9 if "good" in text else 0.2 for text in texts]
        return [[{"label": "UP", "score": p}, {"label": "DOWN", "score": 1 - p}] for p in chances]


class TextClassificationPipeline(Pipeline):
    __module__ = "transformers.pipelines"
    model = SimpleNamespace(config=SimpleNamespace(id2label={0: "DOWN", 1: "UP"}, pad_token_id=0))
    tokenizer = SimpleNamespace(pad_token="[PAD]")


@pytest.mark.parametrize(("options", "score"), [({}, None), ({"cutoffs": 0.7}, 0.9)])
def test_a_text_pipeline(options, score):
    anchor = aw.TextExplainer(TextClassificationPipeline(), **options).explain("a good film")
    assert (anchor.prediction, anchor.score, anchor.rule.features) == ("UP", score, ("good",))


def test_a_pipeline_for_another_task():
    with pytest.raises(TypeError, match="Pass a function that calls it"):
        aw.TextExplainer(Pipeline())
    explainer = aw.TextExplainer(lambda texts: [a[0]["score"] for a in Pipeline()(texts, 1, 1)])
    assert explainer.explain("a good film").rule.features == ("good",)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def test_a_module_on_a_table(torch):
    linear = torch.nn.Linear(2, 2)
    linear.load_state_dict({"weight": torch.eye(2) * 3, "bias": torch.zeros(2)})
    model = torch.nn.Sequential(torch.nn.BatchNorm1d(2), linear)
    with pytest.raises(ValueError, match=r"Call model\.eval\(\)"):
        aw.TabularExplainer(model, X)
    for data in (X, X.to_numpy()):
        anchor = aw.TabularExplainer(model.eval(), data).explain([0.1, 0.9])
        assert (anchor.prediction, anchor.warnings[0].code) == (1, "guessed_logits")
    assert not aw.TabularExplainer(model, X, output="probability").explain([0.1, 0.9]).warnings


@pytest.mark.parametrize("dtype", ["uint8", "float64"])
def test_a_module_on_an_image(torch, dtype):
    red_or_green = torch.nn.Conv2d(3, 2, 1)
    weight, bias = torch.eye(2, 3)[..., None, None], torch.tensor([-2, -1.5])
    red_or_green.load_state_dict({"weight": weight, "bias": bias})
    model = torch.nn.Sequential(red_or_green, torch.nn.AdaptiveMaxPool2d(1), torch.nn.Flatten())
    image = np.zeros((2, 2, 3), dtype=dtype)
    image[1, 0, 0] = 1
    patches = np.arange(4).reshape(2, 2)
    anchor = aw.ImageExplainer(model, segments=patches, fill=0, output="probability").explain(image)
    assert (anchor.prediction, anchor.rule.features) == (0, (2,))
    assert [notice.code for notice in anchor.warnings] == ["unscaled_pixels"] * (dtype == "uint8")


def test_a_module_with_one_output(torch):
    linear = torch.nn.Linear(2, 1)
    linear.load_state_dict({"weight": torch.tensor([[10.0, 0]]), "bias": torch.tensor([2.0])})
    [notice] = aw.TabularExplainer(linear, X).explain([0.9, 0.1]).warnings
    assert notice.code == "guessed_cut"
