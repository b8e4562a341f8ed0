"""The lines to paste, and the notes that follow the tuner's conclusion."""

from __future__ import annotations

from dataclasses import replace

from collviz.basics.units import format_size, format_time
from collviz.costs.libraries.textbook import Textbook
from collviz.training.ddp.costs import on_gpus
from collviz.training.ddp.overlap import Overlap, Switches
from collviz.training.profiles.profile import some_names

PASTE_LABELS = {"ddp": "PyTorch", "trainer": "Hugging Face"}


def lines(cap_mb: float | None, whole_cap_mb: float | None, switches: Switches) -> dict[str, str]:
    """Trainer's command line takes only whole caps, and it searches for unused parameters unless told not to."""
    flags = ("find_unused_parameters", "static_graph", "gradient_as_bucket_view")
    ddp = ["model", *[f"bucket_cap_mb={cap_mb}"] * (cap_mb is not None)]
    ddp += [f"{flag}=True" for flag in flags if getattr(switches, flag)]
    trainer = ["...", *[f"ddp_bucket_cap_mb={whole_cap_mb}"] * (whole_cap_mb is not None)]
    trainer += [f"ddp_find_unused_parameters={switches.find_unused_parameters}"]
    trainer += ["ddp_static_graph=True"] * switches.static_graph
    trainer += [f"gradient_accumulation_steps={switches.accumulation}"] * (switches.accumulation > 1)
    hook = "; model.register_comm_hook(None, default_hooks.fp16_compress_hook)" * switches.compress
    return {
        "ddp": f"model = DistributedDataParallel({', '.join(ddp)}){hook}",
        "trainer": f"TrainingArguments({', '.join(trainer)})",
    }


def remarks(overlap: Overlap, best_cap_mb: float) -> list[str]:
    """What still slows a step at the best cap."""
    profile, switches, step, found = overlap.profile, overlap.switches, overlap.step(best_cap_mb), []
    largest = max(profile.parameters, key=lambda parameter: parameter.bytes)
    if step.exposed > 0.1 * step.seconds:
        last = step.buckets[-1]
        if (
            largest.bytes > last.bytes / 2
            and largest.ready
            and last.end - last.start > 0.7 * step.exposed
            and last.bytes >= largest.bytes
        ):
            cause = (
                f"{largest.name} ({format_size(largest.bytes)}) is ready late, and DDP never splits a tensor."
            )
        else:
            cause = "the allreduces cannot keep up with backward. Try a larger batch, accumulation or compression."
        found.append(
            f"Even at the best cap, {step.exposed / step.seconds:.0%} of a step is spent waiting: {cause}"
        )
    if profile.unused and switches.find_unused_parameters:
        found.append(
            f"The loss does not use {some_names(profile.unused)}, so DDP needs `find_unused_parameters=True`, which "
            "keeps the buckets in the order of registration. Freezing them avoids that."
        )
    elif not (switches.find_unused_parameters or switches.static_graph):
        searching = Overlap(profile, overlap.costs, replace(switches, find_unused_parameters=True))
        untuned = searching.seconds([None])[0]
        if untuned > 1.01 * overlap.seconds([None])[0]:
            found.append(
                "Unless it checkpoints, Hugging Face's Trainer turns on `find_unused_parameters`, which packs the "
                f"buckets differently: with the default cap, a step then takes {format_time(untuned)}. The line to "
                "paste turns it off."
            )
    return found


def on_settings(overlap: Overlap) -> list[str]:
    profile, costs, switches, found = overlap.profile, overlap.costs, overlap.switches, []
    if isinstance(costs.library, Textbook) and costs.cluster and on_gpus(profile, costs.cluster):
        found.append(
            f"These times are for {costs.algorithm}. NCCL's allreduce differs: leave out the algorithm to model it."
        )
    if costs.ranks == 1:
        found.append("With one rank nothing is sent, so only DDP's own overhead is left.")
    if switches.compress and all(p.bytes <= 2 * p.elements for p in profile.parameters):
        found.append("The gradients already have 16 bits, so compression saves nothing.")
    return found
