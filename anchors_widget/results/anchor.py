from anchors_widget.rules.explanation import Explanation


class Anchor(Explanation): ...
