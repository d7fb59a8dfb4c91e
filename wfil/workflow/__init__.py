"""From settings to jobs. Planning imports no torch."""
