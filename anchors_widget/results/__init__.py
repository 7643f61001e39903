"""The results that the explainers return, and how they are stored. They hold no model."""
