"""Perturbation spaces: samples around one input. They know no model and no display."""
