"""HBNC registers novel classes as CAPL does."""

from wfil.learners.capl.lesson import learn

__all__ = ["learn"]
