"""Columns as features, each cut into bins."""
