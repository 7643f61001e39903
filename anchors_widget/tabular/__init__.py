"""Anchors for tables."""
