"""Make the target set `fullatom`: chains with side chains, and a library of the others."""

import shutil
from pathlib import Path

import numpy as np
import typer
from common import tetherfold, write_fasta, write_list
from tuning_set import recogniser, settings_with

from tetherfold.formats.pdb import write_pdb
from tetherfold.library.store import Library
from tetherfold.protein.profile import Profile


def main(data: Path, out: Path, count: int = 30) -> None:
    """Writes DATA/targets/fullatom and OUT/fullatom-library, for models.py.

    A target has 60 to 250 residues, and an entry that is not in the corpus. HHsearch finds it a
    template that is 20 to 70% identical over 70% of it, and none closer.
    """
    folder, path = data / "targets" / "fullatom", out / "fullatom-library"
    tetherfold("library", "build", path, "--structures", data / "fullatom")
    library, corpus = (
        Library(path),
        {file.name[:4] for file in (data / "corpus" / "structures").iterdir()},
    )
    targets, entries, needed = {}, set(), set()
    shutil.rmtree(folder, ignore_errors=True)
    with recogniser(
        library, settings_with(templates__finder="hhsearch", search__max_evalue=1e-3)
    ) as finder:
        for name in (
            np.random.default_rng(0).permutation(sorted(library.sequences["chain"])).tolist()
        ):
            chain, entry = library.chain(name), name[:4].lower()
            if len(targets) == count or entry in corpus | needed or not 60 <= len(chain) <= 250:
                continue
            hits = (
                hit.alignment
                for hit in finder.search(finder.query(Profile.from_sequence(chain.sequence), False))
            )
            identities = {
                hit.template[:4].lower(): hit.identity(
                    chain.types, library.chain(hit.template).types
                )
                for hit in hits
                if hit.template[:4].lower() not in {entry, *entries}
                and len(hit.posteriors) > 0.7 * len(chain)
            }
            if 0.2 < max(identities.values(), default=0) < 0.7:
                targets[name] = chain.sequence
                entries.add(entry)
                needed.add(max(identities, key=identities.get))
                write_pdb(folder / "natives" / f"{name}.pdb", chain)
    write_fasta(folder / "targets.fasta", targets)
    excluded = write_list(out / "fullatom-targets.txt", sorted(entries))
    tetherfold("library", "update", path, "--structures", data / "fullatom", "--exclude", excluded)


if __name__ == "__main__":
    typer.run(main)
