"""What all explainers share: a session for each input, and many inputs at once."""
