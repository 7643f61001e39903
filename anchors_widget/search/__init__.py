"""The statistics of proposing, racing and certifying rules, on features as numbered bins."""
