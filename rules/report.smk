# What people read: tables, the training report, and the record of the run.


rule gather_hits:
    input:
        hits=[WORK / f"{batch}.hits.parquet" for batch in TARGET_BATCHES],
    output:
        table=RESULTS / "hits.tsv",
    localrule: True
    params:
        call=call("report.gather_hits", 1, **LIBRARY),
        files=files,
    shell:
        STEP


rule summarise:
    input:
        rows=[WORK / f"{batch}.models.parquet" for batch in TARGET_BATCHES],
        scores=[
            WORK / f"{batch}.scores.parquet"
            for batch in TARGET_BATCHES
            if SETTINGS.targets.natives
        ],
    output:
        summary=RESULTS / "summary.tsv",
        page=RESULTS / "report.html",
    localrule: True
    params:
        call=call("report.summarise", 2),
        files=files,
    shell:
        STEP


rule list_restraints:
    input:
        rows=[WORK / f"{batch}.restraints.parquet" for batch in TARGET_BATCHES],
    output:
        table=RESULTS / "restraints.tsv",
    localrule: True
    params:
        call=call("report.list_restraints", 1),
        files=files,
    shell:
        STEP


rule training_report:
    input:
        sample=rules.choose_bins.output.sample,
        calibration=rules.calibrate.output.calibration,
    output:
        page=TRAIN / "report.html",
        figures=directory(TRAIN / "figures"),
    localrule: True
    params:
        call=call("report.draw_training", 1),
        files=files,
    shell:
        STEP


rule record_run:
    input:
        LIBRARY_READY,
    output:
        record=RECORD,
    localrule: True
    params:
        call=call(
            "report.record_run",
            1,
            **LIBRARY,
            facts=lambda _: provenance.facts(SETTINGS, TARGETS, PARAMETER_CHECKSUMS),
        ),
        files=files,
    shell:
        STEP
