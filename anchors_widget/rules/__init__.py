"""Predicates, rules and plain records. Nothing here knows the rest of the package."""
