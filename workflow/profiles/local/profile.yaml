# One machine. Give the number of cores with --cores.
scheduler: greedy
keep-going: true
rerun-incomplete: true
