"""The fewest and smallest changes to a row that give another prediction."""
