"""Propose, race, certify. The engine sees features only as numbered cells."""
