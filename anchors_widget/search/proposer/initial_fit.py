"""Where every search for one instance starts, whatever its threshold."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anchors_widget._utils.arrays import Floats, Ints
from anchors_widget.search import config
from anchors_widget.search.proposer.surrogate import LOCAL, Surrogate
from anchors_widget.search.space import LabelledSamples, SearchSpace


@dataclass(frozen=True)
class InitialFit:
    """The initial sample, and the surrogate as fitted to it."""

    space: SearchSpace
    samples: LabelledSamples
    prior: Floats | None  # surrogate weights learnt before this instance was seen

    @cached_property
    def surrogate(self) -> Surrogate:
        surrogate, hits = Surrogate(self.space.features, self.prior), self.samples.hits
        if self.prior is not None:
            surrogate.rescale_prior(self.bins, hits)
        steps = config.COLD_FIT_STEPS if self.prior is None else config.WARM_FIT_STEPS
        surrogate.fit(self.bins, hits, np.ones(len(hits)), LOCAL, steps)
        return surrogate

    @cached_property
    def bins(self) -> Ints:
        return self.samples.bins()
