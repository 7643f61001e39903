"""Anchors for images."""
