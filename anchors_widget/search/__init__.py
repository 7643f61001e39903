"""Propose, race, certify. The search sees features only as numbered bins."""
