"""The live widget: how soon it paints, and how steadily coverage falls along its slider."""
