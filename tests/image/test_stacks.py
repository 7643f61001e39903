"""One array that could be one image or several."""

import numpy as np
import pytest

import anchors_widget as aw


@pytest.fixture
def explainer():
    def is_bright(images):
        return images.reshape(len(images), -1).mean(axis=1) > 0.5

    return aw.ImageExplainer(is_bright, segments=np.arange(64).reshape(8, 8) // 16, fill=0)


@pytest.mark.parametrize("channels", [3, 4])
def test_channels_first_is_refused_and_both_remedies_work(explainer, channels):
    array = np.ones((channels, 8, 8))
    for use in (explainer.explain_many, lambda rows: aw.AnchorWidget(explainer, rows)):
        with pytest.raises(ValueError, match=r"Move the channels last.*list\(images\)"):
            use(array)
    assert len(explainer.explain_many(np.moveaxis(array, 0, -1))) == 1
    assert len(explainer.explain_many(list(array))) == channels
    assert len(explainer.explain_many(np.ones((5, 8, 8)))) == 5


def test_the_widget_keeps_the_images_that_it_was_given(explainer):
    images = np.ones((2, 8, 8))
    widget = aw.AnchorWidget(explainer, images)
    images[:] = 0
    widget.index = 1
    assert widget.anchor.instance.all()
