# Templates to restraints and models; then, apart from that, scores against natives.

MODELS = RESULTS / "models"
MINUTES_A_RESIDUE = {"fast": 2e-3, "default": 3e-3, "thorough": 6e-3}[SETTINGS.model.preset]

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
        mem_mb=scaled(2500, lambda batch: 0.6 * max(TARGETS.residues(batch))),
        runtime=scaled(10, lambda batch: MINUTES_A_RESIDUE * sum(TARGETS.residues(batch))),
    params:
        call=call(
            "model.model_batch",
            2,
            **LIBRARY,
            targets=TARGETS.batches.__getitem__,
            parameters=PARAMETER_CHECKSUMS,
            templates=SETTINGS.templates,
            restraints=SETTINGS.restraints,
            preset=SETTINGS.model.preset,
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
        alignments=ALIGNMENTS,
        profiles=rules.search_targets.output.profiles,
        hits=rules.search_targets.output.hits,
        pairs=rules.search_targets.output.pairs,
    output:
        receipt=WORK / "{batch}.predicted.txt",
    resources:
        mem_mb=scaled(2500, lambda batch: 0.04 * PLAN.files + 0.5 * max(TARGETS.residues(batch))),
        runtime=scaled(10, lambda batch: (3e-3 + 1e-8 * PLAN.files) * sum(TARGETS.residues(batch))),
    params:
        call=call(
            "predict.predict_batch",
            2,
            **LIBRARY,
            inputs=TARGETS.inputs,
            parameters=checksums_but(*TABLE_FILES),
            templates=SETTINGS.templates,
            fragments=SETTINGS.targets.fragments,
            predictions=RESULTS / "predictions",
        ),
        files=files,
    shell:
        STEP
