"""One module for each `merge_rule`. Its `scale` gives δ, the share of a layer's update that is merged."""
