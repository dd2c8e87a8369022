# Train the networks. They need PyTorch, and are shipped, so no other target runs these rules.

LEARNING = LIBRARY | {"epochs": SETTINGS.train.epochs, "seed": SETTINGS.seed}
RELATIVE_BATCHES = math.ceil(PLAN.files / SETTINGS.train.batch_size)


rule hold_out_families:
    input:
        LIBRARY_READY,
    output:
        held_out=TRAIN / "held_out.json",
    resources:
        mem_mb=scaled(800, per_file(0.03)),
        runtime=scaled(10, lambda batch: search_minutes(PLAN.files / 20)),
    params:
        call=call("networks.hold_out", 1, **LIBRARY),
        files=files,
    shell:
        STEP


rule train_local_structure:
    input:
        held_out=rules.hold_out_families.output.held_out,
    output:
        network=TRAIN / "local_structure.onnx",
        record=TRAIN / "local_structure.json",
    resources:
        mem_mb=scaled(4000, per_file(0.1)),
        runtime=scaled(10, per_file(5e-4 * SETTINGS.train.epochs)),
    params:
        call=call("networks.local_structure", 2, **LEARNING),
        files=files,
    shell:
        STEP


rule relate_chains:
    input:
        LIBRARY_READY,
    output:
        relatives=TRAIN / "relatives" / "{batch}.parquet",
    resources:
        mem_mb=scaled(800, per_file(0.03)),
        runtime=scaled(10, lambda batch: search_minutes(SETTINGS.train.batch_size)),
    params:
        call=call(
            "networks.relate",
            1,
            **LIBRARY,
            batches=RELATIVE_BATCHES,
            parameters=PARAMETER_CHECKSUMS["local_structure.onnx"],
        ),
        files=files,
    shell:
        STEP


RELATED = {
    "relatives": [TRAIN / "relatives" / f"{batch}.parquet" for batch in range(RELATIVE_BATCHES)],
    "held_out": rules.hold_out_families.output.held_out,
    "local_structure": PARAMETER_FILES["local_structure"],
}


rule train_aligner:
    input:
        **RELATED,
    output:
        aligner_query=TRAIN / "aligner_query.onnx",
        aligner_template=TRAIN / "aligner_template.onnx",
        record=TRAIN / "aligner.json",
    resources:
        mem_mb=scaled(4000, per_file(0.3)),
        runtime=scaled(10, per_file(2e-3 * SETTINGS.train.epochs)),
    params:
        call=call("networks.aligner", 2, **LEARNING),
        files=files,
    shell:
        STEP


ALIGNER = {name: rules.train_aligner.output[name] for name in ("aligner_query", "aligner_template")}


rule fit_finder:
    input:
        **RELATED,
        **ALIGNER,
    output:
        codebook=TRAIN / "aligner_codebook.parquet",
        record=TRAIN / "finder.json",
    resources:
        mem_mb=scaled(2000, per_file(0.15)),
        runtime=scaled(20, per_file(1e-3)),
    params:
        call=call("networks.finder", 1, **LIBRARY, seed=SETTINGS.seed),
        files=files,
    shell:
        STEP


rule train_restraints:
    input:
        **RELATED,
        **ALIGNER,
    output:
        network=TRAIN / "restraints.onnx",
        record=TRAIN / "restraints.json",
    resources:
        mem_mb=scaled(6000, per_file(0.3)),
        runtime=scaled(20, per_file(0.04 * SETTINGS.train.epochs)),
    params:
        call=call("networks.restraints", 1, **LEARNING),
        files=files,
    shell:
        STEP


rule train_language_model:
    input:
        held_out=rules.hold_out_families.output.held_out,
    output:
        network=TRAIN / "language_model.onnx",
        record=TRAIN / "language_model.json",
    resources:
        mem_mb=scaled(4000),
        runtime=scaled(30 + 2 * SETTINGS.train.epochs),
    params:
        call=call("networks.language_model", 1, **LEARNING, source=SETTINGS.targets.language_model),
        files=files,
    shell:
        STEP
