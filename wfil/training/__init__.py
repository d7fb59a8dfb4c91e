"""What learners share: the training loop, its checkpoints and batches, and base training."""
