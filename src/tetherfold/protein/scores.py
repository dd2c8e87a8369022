"""A model's scores against a native structure."""

import numpy as np

from tetherfold.errors import InputError
from tetherfold.protein.alignment import pair_sequences
from tetherfold.protein.chain import Chain
from tetherfold.protein.gdt import gdt_and_tm_score, gdt_mm, smooth_gdt
from tetherfold.protein.lddt import lddt, lddt_ca
from tetherfold.protein.residues import CA, CB

_MIN_IDENTITY = 0.7


def score_model(models: list[Chain], natives: list[Chain]) -> dict[str, float]:
    """Score the two chains that match best in sequence, over the native's resolved residues."""
    candidates = [
        (model, native, *pair_sequences(model.sequence, native.sequence))
        for model in models
        for native in natives
    ]
    matching = [candidate for candidate in candidates if candidate[4] >= _MIN_IDENTITY]
    if not matching:
        identity = max(candidate[4] for candidate in candidates)
        raise InputError(
            f"the model and the native are different proteins ({identity:.0%} identity)"
        )
    model, native, in_model, in_native, _ = max(matching, key=lambda c: len(c[2]) * c[4])

    xyz = np.full_like(native.xyz, np.nan)
    xyz[in_native] = model.xyz[in_model]
    mutated = in_native[model.types[in_model] != native.types[in_native]]
    xyz[mutated, CB + 1 :] = np.nan
    paired = native.resolved & ~np.isnan(xyz[:, CA, 0])
    if paired.sum() < 3:
        raise InputError("the model and the native have fewer than 3 resolved residues in common")
    traces = xyz[paired, CA], native.ca[paired], int(native.resolved.sum())
    gdt_ts, gdt_ha, tm_score = gdt_and_tm_score(*traces)
    return {
        "gdt_mm": round(gdt_mm(*traces), 2),
        "gdt_ts": round(gdt_ts, 2),
        "gdt_ha": round(gdt_ha, 2),
        "lddt_ca": round(lddt_ca(xyz, native.xyz), 2),
        "lddt": round(lddt(xyz, native.xyz, native.types), 2),
        "tm_score": round(tm_score, 4),
        "smooth_gdt": round(smooth_gdt(*traces), 2),
    }
