"""Taking in the user's table and rows, and building new tables of the same kind."""
