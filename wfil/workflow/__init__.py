"""From settings to jobs: what Snakemake cannot do itself. Planning imports no torch."""
