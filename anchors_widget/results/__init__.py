"""The public results, their stored form and their display methods."""
