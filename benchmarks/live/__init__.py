"""The live widget, and how soon it paints."""
