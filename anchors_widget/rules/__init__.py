"""Predicates, rules, their text and query forms, and counts."""
