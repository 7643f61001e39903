"""Proposing rules from a surrogate of the model, with no model call."""
