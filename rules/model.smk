# Templates to restraints and models; then, apart from that, scores against natives.

MODELS = RESULTS / "models"
# Only the parameters' checksums are settings, so that moving them reruns nothing.
PARAMETER_FILES = to_plain(provenance.parameter_files(SETTINGS.parameters))

if workflow.is_main_process:
    forget_batches_with_lost_models(WORK, MODELS)


rule build_models:
    input:
        [rules.fit_sigma_table.output, rules.calibrate.output] if TRAINS_PARAMETERS else [],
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
        files=lambda wildcards, input, output: files(wildcards, input, output, **PARAMETER_FILES),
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
