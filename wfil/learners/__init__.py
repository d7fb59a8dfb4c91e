"""One folder for each learner. `registry` finds them, and `interface` is the one way to call them."""
