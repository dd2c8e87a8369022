# One machine. Give the number of cores with --cores.
scheduler: greedy
keep-going: true
rerun-incomplete: true
# Snakemake waits out this span before it exits.
max-jobs-per-timespan: 100/50ms
