# tetherfold: from structure files to scored models. With no settings, this runs the example.

from snakemake.utils import min_version

min_version("9.27")


include: "rules/common.smk"
include: "rules/library.smk"
include: "rules/profiles.smk"
include: "rules/search.smk"
include: "rules/train.smk"
include: "rules/networks.smk"
include: "rules/model.smk"
include: "rules/report.smk"


ALIGNED = [WORK / f"{batch}.alignments" for batch in TARGET_BATCHES]
HITS = rules.gather_hits.output if SETTINGS.library.path else []
# The batches' tables are named too, so that one whose models were lost is made again.
MODELLED = [*HITS, *rules.summarise.output, *rules.summarise.input.rows]


rule all:
    default_target: True
    input:
        RECORD,
        rules.training_report.output if TRAINS_PARAMETERS else [],
        (MODELLED if SETTINGS.can_model else ALIGNED) if TARGETS.batches else [],


rule library:
    input:
        RECORD,


rule cull:
    input:
        RECORD,
        rules.cull_chains.output,


rule train:
    input:
        RECORD,
        rules.training_report.output,


rule stereochemistry:
    input:
        RECORD,
        rules.fit_stereochemistry.output,


rule prefilter:
    input:
        RECORD,
        rules.fit_prefilter.output,


rule networks:
    input:
        RECORD,
        rules.fit_finder.output,
        rules.train_restraints.output,


rule align:
    input:
        RECORD,
        ALIGNED,


rule search:
    input:
        RECORD,
        rules.gather_hits.output,


rule predict:
    input:
        RECORD,
        rules.gather_hits.output,
        [WORK / f"{batch}.predicted.txt" for batch in TARGET_BATCHES],


rule restraints:
    input:
        RECORD,
        HITS,
        rules.list_restraints.output,


rule model:
    input:
        RECORD,
        MODELLED,
