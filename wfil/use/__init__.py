"""What practitioners do with their own images: check, learn, predict, evaluate and export."""
