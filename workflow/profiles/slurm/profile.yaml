# A SLURM cluster with a shared file system. Copy this folder to add your site's settings.
executor: slurm
jobs: 200
local-cores: 2
scheduler: greedy
keep-going: true
rerun-incomplete: true
latency-wait: 60
# Each rule scales its memory and runtime to its input, and doubles both on a retry.
retries: 2
# default-resources:
#   slurm_partition: compute
#   slurm_account: my-group
# On a cluster without accounting:
# slurm-status-command: squeue
