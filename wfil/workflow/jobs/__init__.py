"""One thin entry point for each rule. Its key covers its module and whatever that imports from wfil."""
