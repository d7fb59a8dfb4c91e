# Snakemake applies this profile to every run.

# wfil holds a lock that the system releases after a crash, so nobody has to run --unlock.
nolock: true
rerun-incomplete: true
# Content keys decide what runs, so Snakemake's own records are not needed.
rerun-triggers: mtime
# Rules only start a process, so they need no second Snakemake around them.
force-use-threads: true
scheduler: greedy
quiet: [rules, host]
