"""What the tuner says: its verdict, the lines to paste, and the warnings that apply."""

from __future__ import annotations

import statistics
from dataclasses import replace
from typing import TYPE_CHECKING

from collviz.basics.units import format_size, format_time
from collviz.training.ddp.overlap import Overlap, Switches
from collviz.training.ddp.packing import format_cap
from collviz.training.profiles.profile import some_names

if TYPE_CHECKING:
    from collviz.training.ddp.curve import Tuning

LANDMARK_HEADER = ("", "cap", "buckets", "step, modelled", "exposed", "against the best")
TRIAL_HEADER = ("cap", "measured", "middle half of the steps", "predicted", "error")
_POOR, _STEADY = 0.15, 0.10
PASTE_LABELS = {"ddp": "PyTorch", "trainer": "Hugging Face"}


def headline(tuning: Tuning) -> str:
    if tuning.obstacle:
        return f"No cap is recommended: {tuning.obstacle}"
    if tuning.keeps_default:
        reason = "the default is within 2% of the best" if tuning.gain > 0 else "no cap beats the default"
        return f"{'The cap hardly matters here' if tuning.hardly_matters else 'Leave the cap as it is'}: {reason}"
    return f"Set the cap to {format_cap(tuning.best_cap_mb)}: a step is {tuning.gain:.1%} shorter than with the default"


def title(tuning: Tuning) -> str:
    return headline(tuning) + " (modelled)" * (not tuning.obstacle)


def findings(tuning: Tuning) -> str:
    if tuning.obstacle:
        seconds = format_time(tuning.default_seconds)
        return f"Timed regardless, a step takes {seconds} with the default cap (modelled)."

    def span(low: float, high: float) -> str:
        if high == tuning.curve[-1].cap_mb:
            return f"{format_cap(low)} and up"
        return format_cap(low) + f" to {format_cap(high)}" * (low < high)

    return (
        f"The best explicit cap is {format_cap(tuning.best_cap_mb)}. Of those tried, these are within 2% of it: "
        f"{'; '.join(span(*near) for near in tuning.near_ranges)}. Without DDP a step takes "
        f"{format_time(tuning.best_seconds * tuning.efficiency)}, so the scaling efficiency is {tuning.efficiency:.0%}."
    )


def basis(tuning: Tuning) -> str:
    return f"Model: {tuning.profile.name}, {tuning.profile.origin}. Network: {tuning.setting}."


def landmark_rows(tuning: Tuning) -> list[tuple[object, ...]]:
    rows: list[tuple[object, ...]] = []
    for label, cap in tuning.landmarks().items():
        step = tuning.step(cap)
        shown = "1, then 25 MiB" if cap is None else format_cap(cap)
        excess = "" if label == "best" else f"{step.seconds / tuning.best_seconds - 1:+.1%}"
        rows.append(
            (label, shown, len(step.buckets), format_time(step.seconds), format_time(step.exposed), excess)
        )
    return rows


def trial_rows(tuning: Tuning) -> list[tuple[object, ...]]:
    return [
        (
            format_cap(trial.cap_mb),
            format_time(trial.seconds),
            f"{format_time(trial.low)} to {format_time(trial.high)}",
            format_time(trial.predicted),
            f"{trial.error:+.0%}",
        )
        for trial in tuning.trials
    ]


def trial_verdict(tuning: Tuning) -> str:
    trials = tuning.trials
    fastest, chosen = min(trials, key=lambda t: t.seconds), min(trials, key=lambda t: t.predicted)
    error = statistics.median(abs(trial.error) for trial in trials)
    doubt = ", so go by the measurements, and check that nothing else is running" * (error > _POOR)
    text = f"The median error is {error:.0%}{doubt}. "
    if abs(tuning.drift) > _STEADY:
        text += (
            f"The machine's own speed changed: without DDP, a step took {abs(tuning.drift):.0%} "
            f"{'more' if tuning.drift > 0 else 'less'} time during these trials than in the profile. "
        )
    if chosen is fastest:
        text += "The cap predicted to be fastest was the fastest."
    else:
        excess = chosen.seconds / fastest.seconds - 1
        text += f"The cap predicted to be fastest took {excess:.1%} longer than the fastest"
        text += (
            ", which is within the spread."
            if chosen.low <= fastest.high
            else f", {format_cap(fastest.cap_mb)}."
        )
    if tuning.trial_setting != tuning.setting:
        text += (
            " These ranks are not on the network that you named, so this checks the method, not the answer above. "
            "For that, run under torchrun on your cluster."
        )
    return text


def summary(tuning: Tuning) -> str:
    measured = [f"Real DDP on {tuning.trial_setting}. {trial_verdict(tuning)}"] if tuning.trials else []
    parts = [*tuning.warnings, f"{title(tuning)}.", findings(tuning), basis(tuning)]
    pasted = [] if tuning.obstacle else tuning.lines.values()
    return "\n".join([*parts, *pasted, *measured, *remarks(tuning)])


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


def remarks(tuning: Tuning) -> list[str]:
    """The notes that follow the conclusion."""
    overlap = tuning._overlap
    profile, switches, found = overlap.profile, overlap.switches, idle_settings(overlap)
    if tuning.obstacle:
        return found + list(profile.notes)
    step = tuning.step(tuning.best_cap_mb)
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
        if untuned > 1.01 * tuning.default_seconds:
            found.append(
                "Unless it checkpoints, Hugging Face's Trainer turns on `find_unused_parameters`, which packs the "
                f"buckets differently: with the default cap, a step then takes {format_time(untuned)}. The line to "
                "paste turns it off."
            )
    return found + list(profile.notes)


def idle_settings(overlap: Overlap) -> list[str]:
    profile, costs, switches, found = overlap.profile, overlap.costs, overlap.switches, []
    if costs.ranks == 1:
        found.append("With one rank nothing is sent, so only DDP's own overhead is left.")
    if switches.compress and all(p.bytes <= 2 * p.elements for p in profile.parameters):
        found.append("The gradients already have 16 bits, so compression saves nothing.")
    return found
