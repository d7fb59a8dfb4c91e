"""Training: the base stage and the incremental step."""
