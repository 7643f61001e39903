"""The two ways to make up rows under a rule: perturbed and realistic."""
