# Generated from tetherfold.settings; see README.md.
$defs:
  AlignSettings:
    additionalProperties: false
    properties:
      database:
        anyOf:
        - type: string
        - type: 'null'
      evalues:
        items:
          exclusiveMinimum: 0
          type: number
        minItems: 1
        type: array
      gap_probability:
        maximum: 0.25
        minimum: 0
        type: number
      max_hits:
        minimum: 1
        type: integer
      prefilter:
        enum:
        - each_round
        - once
    required:
    - database
    - evalues
    - prefilter
    - max_hits
    - gap_probability
    title: AlignSettings
    type: object
  CullSettings:
    additionalProperties: false
    properties:
      max_identity:
        exclusiveMinimum: 0
        maximum: 100
        type: number
      max_length:
        minimum: 1
        type: integer
      max_r_factor:
        anyOf:
        - exclusiveMinimum: 0
          type: number
        - type: 'null'
      max_resolution:
        anyOf:
        - exclusiveMinimum: 0
          type: number
        - type: 'null'
      methods:
        items:
          enum:
          - em
          - nmr
          - xray
        type: array
      min_length:
        minimum: 1
        type: integer
    required:
    - methods
    - max_resolution
    - max_r_factor
    - min_length
    - max_length
    - max_identity
    title: CullSettings
    type: object
  LibrarySettings:
    additionalProperties: false
    properties:
      batch_size:
        minimum: 1
        type: integer
      chains:
        anyOf:
        - type: string
        - type: 'null'
      exclude:
        anyOf:
        - type: string
        - type: 'null'
      path:
        anyOf:
        - type: string
        - type: 'null'
      profiles:
        anyOf:
        - type: string
        - type: 'null'
      released_before:
        anyOf:
        - format: date
          type: string
        - type: 'null'
      structures:
        anyOf:
        - type: string
        - type: 'null'
    required:
    - path
    - structures
    - profiles
    - chains
    - exclude
    - released_before
    - batch_size
    title: LibrarySettings
    type: object
  ModelSettings:
    additionalProperties: false
    properties:
      batch_size:
        anyOf:
        - minimum: 1
          type: integer
        - type: 'null'
      preset:
        enum:
        - default
        - fast
        - thorough
      protocol:
        enum:
        - restrained
        - threaded
        - unrestrained
    required:
    - preset
    - protocol
    - batch_size
    title: ModelSettings
    type: object
  RestraintSettings:
    additionalProperties: false
    properties:
      export:
        type: boolean
      k:
        anyOf:
        - maximum: 50
          minimum: 0
          type: number
        - type: 'null'
      literal:
        type: boolean
      min_separation:
        anyOf:
        - minimum: 1
          type: integer
        - type: 'null'
      source:
        anyOf:
        - enum:
          - network
          - table
        - type: 'null'
      weight:
        minimum: 0
        type: number
    required:
    - source
    - weight
    - k
    - min_separation
    - literal
    - export
    title: RestraintSettings
    type: object
  SearchSettings:
    additionalProperties: false
    properties:
      mact:
        exclusiveMaximum: 1
        minimum: 0
        type: number
      max_evalue:
        anyOf:
        - exclusiveMinimum: 0
          type: number
        - type: 'null'
      prefilter:
        type: boolean
      secondary_structure:
        type: boolean
    required:
    - max_evalue
    - prefilter
    - mact
    - secondary_structure
    title: SearchSettings
    type: object
  Settings:
    additionalProperties: false
    properties:
      align:
        $ref: '#/$defs/AlignSettings'
      cull:
        $ref: '#/$defs/CullSettings'
      library:
        $ref: '#/$defs/LibrarySettings'
      model:
        $ref: '#/$defs/ModelSettings'
      parameters:
        anyOf:
        - type: string
        - type: 'null'
      restraints:
        $ref: '#/$defs/RestraintSettings'
      results:
        type: string
      search:
        $ref: '#/$defs/SearchSettings'
      seed:
        minimum: 0
        type: integer
      targets:
        $ref: '#/$defs/TargetSettings'
      templates:
        $ref: '#/$defs/TemplateSettings'
      train:
        $ref: '#/$defs/TrainSettings'
    required:
    - results
    - seed
    - parameters
    - library
    - cull
    - targets
    - align
    - search
    - train
    - templates
    - restraints
    - model
    title: Settings
    type: object
  TargetSettings:
    additionalProperties: false
    properties:
      enrich:
        type: boolean
      fasta:
        anyOf:
        - type: string
        - type: 'null'
      fragments:
        maximum: 1000
        minimum: 0
        type: integer
      language_model:
        anyOf:
        - type: string
        - type: 'null'
      natives:
        anyOf:
        - type: string
        - type: 'null'
      profiles:
        anyOf:
        - type: string
        - type: 'null'
    required:
    - fasta
    - profiles
    - natives
    - enrich
    - language_model
    - fragments
    title: TargetSettings
    type: object
  TemplateSettings:
    additionalProperties: false
    properties:
      aligner:
        enum:
        - hhsearch
        - multitrack
      alternatives:
        maximum: 20
        minimum: 0
        type: integer
      exclude:
        items:
          type: string
        type: array
      finder:
        enum:
        - both
        - hhsearch
        - multitrack
      most:
        minimum: 1
        type: integer
      only:
        items:
          type: string
        type: array
      tracks:
        enum:
        - learned
        - three
        - two
    required:
    - finder
    - aligner
    - tracks
    - alternatives
    - most
    - only
    - exclude
    title: TemplateSettings
    type: object
  TrainSettings:
    additionalProperties: false
    properties:
      batch_size:
        minimum: 1
        type: integer
      calibration_pairs:
        minimum: 1
        type: integer
      epochs:
        exclusiveMinimum: 0
        type: number
      held_out:
        minimum: 1
        type: integer
      path:
        anyOf:
        - type: string
        - type: 'null'
      pseudocounts:
        exclusiveMinimum: 0
        type: number
      queries:
        anyOf:
        - minimum: 4
          type: integer
        - type: 'null'
    required:
    - path
    - queries
    - held_out
    - calibration_pairs
    - pseudocounts
    - epochs
    - batch_size
    title: TrainSettings
    type: object
$ref: '#/$defs/Settings'
