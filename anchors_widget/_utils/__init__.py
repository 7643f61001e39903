"""Small helpers that know nothing of anchors."""
