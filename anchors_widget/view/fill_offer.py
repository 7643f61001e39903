"""What is said of an image whose fill hides too little."""

from anchors_widget._utils.formatting import percent
from anchors_widget.records.anchor_record import AnchorRecord
from anchors_widget.records.scene import FillOffer, ImageScene
from anchors_widget.view.description import Verdict


def fill_offer(result: AnchorRecord) -> FillOffer | None:
    return result.scene.fill_offer if isinstance(result.scene, ImageScene) else None


def weak_fill_verdict(result: AnchorRecord, offer: FillOffer, advises: bool) -> Verdict:
    fill = f"{offer.argument}, {offer.name}," if advises else offer.name
    return Verdict(
        tone="narrow",
        title="The fill hides too little.",
        text=f"With no rule at all, the model says “{result.outcome}” for "
        f"{percent(result.evidence.base_rate.share)} of perturbed images, so no patch stands out. "
        f"Under {fill} it says so for only {offer.holds.hits:,} of "
        f"{offer.holds.total:,}{': use that fill to find a rule' * advises}.",
    )
