# Structure files to a chain store. Only what has changed is read.

INCOMING = (SETTINGS.library.path or RESULTS) / "incoming"
SHARDS = [INCOMING / f"{PLAN.update}-{batch}" for batch in range(len(PLAN.batch_bytes))]

if PLAN.update:
    if workflow.is_main_process:
        LIBRARY_READY.unlink(missing_ok=True)  # left by a library that was since deleted

    rule scan_structures:
        output:
            changes=temp(directory(INCOMING / PLAN.update)),
        resources:
            mem_mb=scaled(500, per_file(0.005)),
            runtime=scaled(10, per_file(2e-4)),
        params:
            call=call("library.scan", 1, library=SETTINGS.library, state=PLAN.state),
            files=files,
        shell:
            STEP

    rule read_structures:
        input:
            changes=rules.scan_structures.output.changes,
        output:
            shard=directory(INCOMING / f"{PLAN.update}-{{batch}}"),
        resources:
            mem_mb=scaled(800, lambda batch: PLAN.batch_bytes[batch] * 1e-5),
            runtime=scaled(20, lambda batch: PLAN.batch_bytes[batch] * 2e-7),
        params:
            call=call("library.read_batch", 1),
            files=files,
        shell:
            STEP


# The library's own files are no rule's output: Snakemake deletes those before a job, and after a
# failed one. Once the receipt exists, this rule goes, or its vanished inputs would rerun it.
if LIBRARY_READY and (PLAN.update or not LIBRARY_READY.exists()):

    rule commit_library:
        input:
            changes=[INCOMING / PLAN.update] if PLAN.update else [],
            shards=SHARDS,
        output:
            receipt=LIBRARY_READY,
        resources:
            mem_mb=scaled(600, per_file(0.005)),
            runtime=scaled(10, per_file(1e-4)),
        params:
            call=call("library.commit", 1, **LIBRARY),
            files=files,
        shell:
            STEP


rule cull_chains:
    input:
        LIBRARY_READY,
    output:
        chains=RESULTS / "culled.txt",
    resources:
        mem_mb=scaled(600, per_file(0.005)),
        runtime=scaled(10, per_file(2e-3)),
    params:
        call=call("library.cull", 1, **LIBRARY, criteria=SETTINGS.cull),
        files=files,
    shell:
        STEP
