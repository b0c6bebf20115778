"""The fused stages, in words."""

from __future__ import annotations

from pixfeed.loading.provenance import Provenance
from pixfeed.transforms.program import Program
from pixfeed.transforms.track import Track


def explain(program: Program, provenances: list[Provenance]) -> str:
    lines = []
    for view, provenance in enumerate(provenances):
        for kind in ("image", "mask"):
            if stages := _stages(provenance, kind):
                lines.append(f"{kind} of view {view}" if program.has_views else kind)
                lines += [f"  {number}. {stage}" for number, stage in enumerate(stages, 1)]
    lines += [f"batch: {step}" for step, _ in program.batch_steps]
    last = provenances[0]
    return "\n".join([*lines, f"Images are stored as {last.dtype}, {'NCHW' if last.planar else 'NHWC'}."])


def _stages(provenance: Provenance, kind: str) -> list[str]:
    stages: list[str] = []
    for segment, groups in provenance.plans:
        track: Track | None = getattr(groups[0][1], kind)
        if track is None:
            continue
        for steps in track.stages:
            work = [*(() if stages else ["decode the part that is needed"]), *map(str, steps)]
            stages.append(f"native, in one pass: {', '.join(work or ['copy'])}")
        stages += [f"Python, on each sample: {function}" for function in segment.functions]
    return stages
