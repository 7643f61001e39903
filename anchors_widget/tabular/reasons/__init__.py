"""What pushed a row toward its prediction, and what would change it."""
