"""What all explainers share: calling the model, reading its answers, and running the engine."""
