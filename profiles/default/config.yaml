# Snakemake applies this profile to every run.

# wfil holds a lock that the system releases after a crash, so nobody has to run --unlock.
nolock: true
rerun-incomplete: true
# Settings, code and data are in the keys. So only a newer input, not a reworded rule, makes a job run again.
rerun-triggers: mtime
# Rules only start a process, so they need no second Snakemake around them.
force-use-threads: true
scheduler: greedy
quiet: [host]
