"""The user's table and rows, and its columns as features that are cut into bins."""
