"""The three ways to draw rows under a rule: perturbed, realistic and observed."""
