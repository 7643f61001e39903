"""Anchors for text."""
