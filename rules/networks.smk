# Train the networks. They need PyTorch, and are shipped, so no other target runs these rules.


rule hold_out_families:
    input:
        LIBRARY_READY,
    output:
        families=TRAIN / "families.json",
    resources:
        mem_mb=scaled(800, per_file(0.03)),
        runtime=scaled(10, lambda batch: search_minutes(PLAN.files / 20)),
    params:
        call=call("networks.hold_out_families", 1, **LIBRARY),
        files=files,
    shell:
        STEP


rule train_local_structure:
    input:
        families=rules.hold_out_families.output.families,
    output:
        network=TRAIN / "local_structure.onnx",
        record=TRAIN / "local_structure.json",
    resources:
        mem_mb=scaled(4000, per_file(0.1)),
        runtime=scaled(10, per_file(5e-4 * SETTINGS.train.epochs)),
    params:
        call=call(
            "networks.local_structure",
            1,
            **LIBRARY,
            epochs=SETTINGS.train.epochs,
            seed=SETTINGS.seed,
        ),
        files=files,
    shell:
        STEP


rule train_aligner:
    input:
        ALL_HITS,
        roster=rules.list_queries.output.roster,
        families=rules.hold_out_families.output.families,
        local_structure=PARAMETER_FILES["local_structure"],
    output:
        aligner_query=TRAIN / "aligner_query.onnx",
        aligner_template=TRAIN / "aligner_template.onnx",
        record=TRAIN / "aligner.json",
    resources:
        mem_mb=scaled(4000, per_file(0.3)),
        runtime=scaled(10, lambda batch: 2e-3 * QUERIES * SETTINGS.train.epochs),
    params:
        call=call(
            "networks.aligner", 1, **LIBRARY, epochs=SETTINGS.train.epochs, seed=SETTINGS.seed
        ),
        files=files,
    shell:
        STEP
