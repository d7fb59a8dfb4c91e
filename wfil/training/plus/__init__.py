"""wfil-plus: the default learner. docs/wfil-plus.md explains it."""
