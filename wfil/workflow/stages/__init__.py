"""One module for each kind of job. A stage's key covers its module and whatever that imports from wfil."""
