# Templates to restraints and models; then, apart from that, scores against natives.

MODELS = RESULTS / "models"

if workflow.is_main_process:
    forget_batches_with_lost_models(WORK, MODELS)


rule build_models:
    input:
        [rules.fit_sigma_table.output, rules.calibrate.output] if TRAINS_PARAMETERS else [],
        profiles=rules.search_targets.output.profiles,
        hits=rules.search_targets.output.hits,
        pairs=rules.search_targets.output.pairs,
    output:
        rows=WORK / "{batch}.models.parquet",
    resources:
        mem_mb=scaled(800, lambda batch: 0.3 * max(TARGETS.residues(batch))),
        runtime=scaled(10, lambda batch: 1e-3 * sum(TARGETS.residues(batch))),
    params:
        call=call(
            "model.model_batch",
            1,
            **LIBRARY,
            targets=TARGETS.batches.__getitem__,
            parameters=PARAMETER_CHECKSUMS,
            templates=SETTINGS.templates,
            restraints=SETTINGS.restraints,
            protocol=SETTINGS.model.protocol,
            seed=SETTINGS.seed,
            models=MODELS,
        ),
        files=files,
    shell:
        STEP


rule score_models:
    input:
        rules.build_models.output,
    output:
        scores=WORK / "{batch}.scores.parquet",
    resources:
        mem_mb=scaled(600),
        runtime=scaled(10, lambda batch: 1e-4 * sum(TARGETS.residues(batch))),
    params:
        call=call("score.score_batch", 1, models=MODELS, natives=TARGETS.natives),
        files=files,
    shell:
        STEP


rule predict_local_structure:
    input:
        profiles=rules.search_targets.output.profiles,
    output:
        receipt=WORK / "{batch}.predicted.txt",
    resources:
        mem_mb=scaled(800, lambda batch: 0.015 * PLAN.files + 0.5 * max(TARGETS.residues(batch))),
        runtime=scaled(10, lambda batch: (1e-3 + 1e-8 * PLAN.files) * sum(TARGETS.residues(batch))),
    params:
        call=call(
            "predict.predict_batch",
            1,
            **LIBRARY,
            parameters=[
                PARAMETER_CHECKSUMS[name]
                for name in ("local_structure.onnx", "stereochemistry.parquet")
            ],
            fragments=SETTINGS.targets.fragments,
            predictions=RESULTS / "predictions",
        ),
        files=files,
    shell:
        STEP
