# Templates to restraints and models; then, apart from that, scores against natives.

MODELS = RESULTS / "models"
ENSEMBLE, PROTOCOL = SETTINGS.ensemble, SETTINGS.model.protocol
FANS_OUT = PROTOCOL == "rebuild" and ENSEMBLE.size > ENSEMBLE.job_size
# Five times what was measured, or more.
MINUTES_A_RESIDUE = (
    {"fast": 2e-3, "default": 3e-3, "thorough": 3e-2}[SETTINGS.model.preset]
    + (PROTOCOL == "rebuild") * 3e-4 * min(ENSEMBLE.size, ENSEMBLE.job_size)
    + (PROTOCOL == "undertaker") * 1e-5 * SETTINGS.undertaker.pool * SETTINGS.undertaker.generations
    + bool(SETTINGS.model.rosetta) * 0.2
)
MODELLING_MB = scaled(
    5000 if SETTINGS.model.rosetta else 2500, lambda batch: 0.6 * max(TARGETS.residues(batch))
)
MODELLING_MINUTES = scaled(10, lambda batch: MINUTES_A_RESIDUE * sum(TARGETS.residues(batch)))
MODELLING = LIBRARY | {
    "requests": TARGETS.requests,
    "parameters": PARAMETER_CHECKSUMS,
    "templates": SETTINGS.templates,
    "method": MethodSettings.of(SETTINGS),
}
TRAINED = [rules.fit_sigma_table.output, rules.calibrate.output] if TRAINS_PARAMETERS else []
SEARCHED = dict(rules.search_targets.output.items())

if workflow.is_main_process:
    forget_batches_with_lost_models(WORK, MODELS)


def samples(batch, rounds):
    """The files of an ensemble's first rounds."""
    return [
        WORK / f"{batch}.ensemble" / f"{round}.{part}.parquet"
        for round in range(rounds if FANS_OUT else 0)
        for part in range(math.ceil(len(ENSEMBLE.members(round)) / ENSEMBLE.job_size))
    ]


rule sample_ensemble:
    input:
        TRAINED,
        **SEARCHED,
        earlier=lambda wildcards: samples(wildcards.batch, int(wildcards.round)),
    output:
        members=WORK / "{batch}.ensemble" / "{round}.{part}.parquet",
    resources:
        mem_mb=MODELLING_MB,
        runtime=MODELLING_MINUTES,
    params:
        call=call("model.sample_batch", 1, **MODELLING, size=ENSEMBLE.job_size),
        files=files,
    shell:
        STEP


rule build_models:
    input:
        TRAINED,
        **SEARCHED,
        ensembles=lambda wildcards: samples(wildcards.batch, ENSEMBLE.rounds),
    output:
        rows=WORK / "{batch}.models.parquet",
    resources:
        mem_mb=MODELLING_MB,
        runtime=MODELLING_MINUTES,
    params:
        call=call("model.model_batch", 3, **MODELLING, models=MODELS),
        files=files,
    shell:
        STEP


rule write_restraints:
    input:
        TRAINED,
        **SEARCHED,
    output:
        rows=WORK / "{batch}.restraints.parquet",
    resources:
        mem_mb=MODELLING_MB,
        runtime=scaled(10, lambda batch: 2e-3 * sum(TARGETS.residues(batch))),
    params:
        call=call("model.restraints_batch", 1, **MODELLING, restraints=RESULTS / "restraints"),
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
        call=call("score.score_batch", 2, models=MODELS, natives=TARGETS.natives),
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
