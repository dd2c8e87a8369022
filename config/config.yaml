# Every setting, with its default. README.md beside this file explains them.
# With no library and no targets, the workflow runs the example.

results: results
seed: 1
parameters: null

library:
  path: null
  structures: null
  profiles: null
  chains: null
  exclude: null
  released_before: null
  batch_size: 500

cull:
  methods: [xray]
  max_resolution: 2.5
  max_r_factor: 0.3
  min_length: 40
  max_length: 1000
  max_identity: 90

targets:
  fasta: null
  profiles: null
  natives: null
  enrich: true
  language_model: null
  fragments: 200

align:
  database: null
  evalues: [1.0e-10, 1.0e-6, 1.0e-4, 1.0e-3]
  prefilter: each_round
  max_hits: 3000
  gap_probability: 0.02

search:
  max_evalue: null
  prefilter: true
  mact: 0.1
  secondary_structure: true

train:
  path: null
  queries: null
  held_out: 250
  calibration_pairs: 50000
  pseudocounts: 100
  epochs: 10
  batch_size: 250

templates:
  finder: multitrack
  aligner: multitrack
  tracks: learned
  alternatives: 1
  most: 10
  only: []
  exclude: []

restraints:
  source: null
  weight: 1.0
  k: null
  min_separation: null
  literal: false
  export: false

model:
  preset: default
  protocol: restrained
  batch_size: null
