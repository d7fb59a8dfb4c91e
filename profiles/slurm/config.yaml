# snakemake --profile profiles/slurm results/pascal/table1.csv

# All that a site has to set. Leave out what yours does not use.
default-resources:
  runtime: 240  # Minutes. Longer training continues over several jobs.
  # slurm_partition: gpu
  # slurm_account: my-project
  # qos: normal
  # gpu_model: a100
# The index needs no GPU, and goes to the cluster's default partition unless one is named here.
# set-resources:
#   index:
#     slurm_partition: cpu

executor: slurm
jobs: 32
local-cores: 2
latency-wait: 60
# A job that is cancelled or out of time is submitted again, and resumes from its checkpoint.
retries: 30
# SLURM puts a pre-empted job back in the queue. docs/cluster.md says what to do where it cancels them.
slurm-requeue: true
