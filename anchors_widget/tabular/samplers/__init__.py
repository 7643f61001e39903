"""The ways of sampling rows under a rule."""
