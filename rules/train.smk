# Alignments to counts, the σ table and k; and the statistics that rarely need refitting.

TRAINING_SET = LIBRARY | {"held_out": SETTINGS.train.held_out}


rule choose_bins:
    input:
        ALL_HITS,
        roster=rules.list_queries.output.roster,
    output:
        sample=TRAIN / "feature_sample.parquet",
    resources:
        mem_mb=scaled(1000, per_file(0.03)),
        runtime=scaled(10, per_file(1e-4)),
    params:
        call=call("train.choose_bins", 1, **TRAINING_SET),
        files=files,
    shell:
        STEP


rule count_deviations:
    input:
        rules.search_library.output,
        roster=rules.list_queries.output.roster,
        sample=rules.choose_bins.output.sample,
    output:
        counts=TRAIN / "counts" / "{batch}.parquet",
    resources:
        mem_mb=scaled(1000, per_file(0.03)),
        runtime=scaled(10, per_file(1e-4)),
    params:
        call=call("train.count", 1, **TRAINING_SET),
        files=files,
    shell:
        STEP


rule reduce_counts:
    input:
        counts=[TRAIN / "counts" / f"{batch}.parquet" for batch in QUERY_BATCHES],
    output:
        total=TRAIN / "counts" / "total.parquet",
    resources:
        mem_mb=scaled(800),
        runtime=scaled(10, per_file(2e-5)),
    params:
        call=call("train.reduce", 1),
        files=files,
    shell:
        STEP


rule fit_sigma_table:
    input:
        total=rules.reduce_counts.output.total,
        sample=rules.choose_bins.output.sample,
    output:
        table=TRAIN / "sigma_table.parquet",
    resources:
        mem_mb=scaled(800),
        runtime=scaled(10),
    params:
        call=call("train.fit", 1, pseudocounts=SETTINGS.train.pseudocounts),
        files=files,
    shell:
        STEP


rule calibrate:
    input:
        roster=rules.list_queries.output.roster,
        total=rules.reduce_counts.output.total,
        table=rules.fit_sigma_table.output.table,
    output:
        calibration=TRAIN / "calibration.json",
    resources:
        mem_mb=scaled(2000, per_file(0.03)),
        runtime=scaled(10, per_file(2e-4)),
    params:
        call=call(
            "train.calibrate",
            1,
            **TRAINING_SET,
            pairs=SETTINGS.train.calibration_pairs,
            pseudocounts=SETTINGS.train.pseudocounts,
            seed=SETTINGS.seed,
        ),
        files=files,
    shell:
        STEP


rule fit_stereochemistry:
    input:
        LIBRARY_READY,
    output:
        table=TRAIN / "stereochemistry.parquet",
        atoms=TRAIN / "atom_statistics.parquet",
    resources:
        mem_mb=scaled(3000),
        runtime=scaled(40),
    params:
        call=call("statistics.stereochemistry", 2, **LIBRARY, seed=SETTINGS.seed),
        files=files,
    shell:
        STEP


rule fit_prefilter:
    input:
        LIBRARY_READY,
    output:
        states=TRAIN / "column_states.parquet",
        regression=TRAIN / "prefilter.json",
    resources:
        mem_mb=scaled(2000),
        runtime=scaled(20),
    params:
        call=call("statistics.prefilter", 1, **LIBRARY, seed=SETTINGS.seed),
        files=files,
    shell:
        STEP
