"""Calling the user's model, and decoding what it returns."""
