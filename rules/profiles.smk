# Multiple alignments from a sequence database, for targets that have no profile.


rule align_targets:
    output:
        folder=directory(WORK / "{batch}.alignments"),
    resources:
        mem_mb=scaled(1000, lambda batch: 0.05 * sum(TARGETS.residues(batch))),
        runtime=scaled(10, lambda batch: 2e-11 * DATABASE["bytes"] * sum(TARGETS.residues(batch))),
    params:
        call=call(
            "align.align_batch",
            1,
            targets=TARGETS.unaligned,
            settings=SETTINGS.align,
            database=DATABASE,
            published=RESULTS / "alignments",
        ),
        files=files,
    shell:
        STEP
