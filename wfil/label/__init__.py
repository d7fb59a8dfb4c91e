"""`wfil label`: a page on which to paint labels, and see at once what a model makes of them."""
