"""Training and pretraining a model."""
