# snakemake --profile profiles/slurm results/pascal/table1.csv

# All that a site has to set. Leave out what yours does not use.
default-resources:
  runtime: 240  # Minutes: the longest job to ask for. Longer training continues over several jobs.
  # slurm_partition: gpu
  # slurm_account: my-project
  # qos: normal
  # gpu_model: a100

executor: slurm
jobs: 32
local-cores: 2
latency-wait: 60
# A job that is pre-empted or out of time is submitted again, and resumes from its checkpoint.
retries: 30
