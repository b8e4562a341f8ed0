"""The model of parallel training against published steps, and its calibration.

./run python benchmarks/training.py

It reads measured/training in the folder that COLLVIZ_REFERENCE_DATA names.
"""

import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np
from kernel_accuracy import GPT2_SHAPE, GPUS, SHAPE, rows_of
from scipy.optimize import least_squares
from scipy.stats import spearmanr

import collviz as cv
from collviz.cli.output import print_table
from collviz.training.parallel.memory import CACHING, Caching, peak_memory
from collviz.training.parallel.work import CALIBRATED, Calibration

CALIBRATED_ON = ["korthikanti", "megatron", "llm_foundry", "fms_fsdp"]
GPUS = GPUS | {"H100-96GB-500W": "h100", "H200": "h200", "GB200": "gb200", "B200": "b200", "B300": "b300"}
NETWORKS = {
    "a100": "dgx-a100",
    "h100": "dgx-h100",
    "h200": "dgx-h200",
    "gb200": "gb200-nvl72",
    "b200": "dgx-b200",
}


def estimate(row, plain=False):
    """A setting that the source does not give keeps its default. With `plain`, so do fusion and overlap.

    The exception is sequence parallelism, which is taken to be on unless `plain`.
    """
    notes = dict(pair.split("=") for pair in row["notes"].split(";"))
    family, shape = ("llama", SHAPE) if row["gated_mlp"] == "1" else ("gpt2", GPT2_SHAPE)
    config = {"model_type": family, **{key: int(row[column]) for key, column in shape.items()}}
    config["tie_word_embeddings"] = notes["tied"] == "1"
    if row["experts"] != "0":
        config |= {"model_type": "qwen3_moe", "head_dim": int(notes["head_dim"])}
        config |= {"num_experts": int(row["experts"]), "num_experts_per_tok": int(row["top_k"])}
        config["moe_intermediate_size"] = int(row["ffn"])
    gpu, gigabits = GPUS[row["gpu"]], row["network_gbps_per_node"]
    network = cv.get_network(NETWORKS.get(gpu, gpu))
    if gigabits:
        network = replace(network, nics=round(float(gigabits) * 1e9 / 8 / network.fabric.line_rate))
    columns = {
        "ranks": "gpus",
        "tensor": "tp",
        "pipeline": "pp",
        "expert": "ep",
        "zero": "zero",
        "sequence": "seq",
    }
    columns |= {"micro_batch": "micro_batch", "global_batch": "global_batch"}
    overlaps_tensor = "tp" in notes.get("overlap", "") or notes.get("async_tp") == "1"
    return cv.estimate_training(
        config,
        network=network,
        **{key: int(row[column]) for key, column in columns.items() if row[column]},
        virtual_stages=int(notes.get("virtual_stages", 1)),
        shard=int(row["gpus_per_node"]) if notes.get("fsdp") == "hsdp" else None,
        # fms-fsdp recomputes a share of the layers that it does not state.
        recompute={"": "none", "partial": "selective"}.get(row["recompute"], row["recompute"]),
        sequence_parallel=notes.get("sp", "1" if row["tp"] != "1" and not plain else "0") == "1",
        overlap="all" if overlaps_tensor and not plain else None,
        fused_attention=None if plain else notes.get("flash") != "0",
        arithmetic_bits=8 if row["precision"] == "fp8" and not plain else 16,
    )


def runs(source):
    return [
        row for row in rows_of(f"training/{source}") if "status=ok" in row["notes"] and row["gpu"] in GPUS
    ]


def linearised(row, plain=False):
    """Modelled over measured time, and its slope in each calibrated figure."""
    one = estimate(row, plain)
    slopes = np.zeros(len(CALIBRATED))
    for index in (int(one.job.gpu.sm >= 90), 2, 3):
        moved = Calibration(*np.add(CALIBRATED, 0.1 * np.eye(len(CALIBRATED))[index]))
        slopes[index] = (replace(one, calibration=moved).seconds - one.seconds) / 0.1
    return np.array([one.seconds, *slopes]) / float(row["step_seconds"])


def ratios(lines, figures):
    return lines[:, 0] + lines[:, 1:] @ np.subtract(figures, CALIBRATED)


def calibrate(sources):
    """Each source weighs the same, and a run that is far off counts by its error and not by the square."""

    def residuals(figures):
        return np.concatenate(
            [((np.log(ratios(s, figures)) ** 2 + 1e-4) ** 0.25) / len(s) ** 0.5 for s in sources]
        )

    return least_squares(residuals, CALIBRATED, bounds=(0.5, 3)).x


def errors(found):
    off = np.subtract(found, 1)
    return [len(off), f"{np.median(abs(off)):.1%}", f"{np.median(off):+.1%}", f"{max(abs(off)):.0%}"]


def times():
    rows = {source: [row for row in runs(source) if row["precision"] != "fp8"] for source in CALIBRATED_ON}
    # The two sources that state their fusion and overlap count both ways, since users may not know theirs.
    lines = {
        (source, plain): np.array([linearised(row, plain) for row in rows[source]])
        for source in CALIBRATED_ON
        for plain in [False, True][: 1 + (source in CALIBRATED_ON[:2])]
    }
    print(
        "A new calibration would be", calibrate(lines.values()).round(2), "and the present one is", CALIBRATED
    )
    table = []
    for (source, plain), own in lines.items():
        without = calibrate([other for (name, _), other in lines.items() if name != source])
        table.append(
            [source + ", with defaults" * plain, *errors(own[:, 0]), errors(ratios(own, without))[1]]
        )
    for source in ["llm_foundry", "torchtitan", "megatron_bridge_moe"]:
        for precision in ["bf16", "fp8"][source in CALIBRATED_ON :]:
            chosen = [row for row in runs(source) if row["precision"] == precision]
            table.append(
                [
                    f"{source}, {precision}",
                    *errors([estimate(row).seconds / float(row["step_seconds"]) for row in chosen]),
                    "",
                ]
            )
    print_table(["step time", "runs", "median error", "bias", "worst", "calibrated without it"], table)


def possible(rows):
    for row in rows:
        # A few of the Playbook's pipelines have more stages than the model has layers.
        with suppress(cv.InputError):
            yield row, estimate(row)


def calibrate_caching(rows):
    """The best of a grid, for the runs with and without defaults. Each model's runs are then left out in turn."""
    jobs = [[estimate(row, plain).job for row in rows] for plain in (False, True)]
    real, models = (
        np.array([float(row["peak_gb"]) * 1e9 for row in rows]),
        np.array([row["model"] for row in rows]),
    )
    grid = [Caching(*pair) for pair in product([0.65, 0.7, 0.75, 0.8], [0.2, 0.25, 0.3, 0.35])]
    off = abs(
        np.array([[[peak_memory(job, one).peak for job in way] for way in jobs] for one in grid]) / real - 1
    )

    def best(kept):
        return np.median(off[:, :, kept], axis=2).max(axis=1).argmin()

    left_out = np.hstack([off[best(models != name)][:, models == name] for name in set(models)])
    print(f"A new calibration would be {grid[best(real > 0)]}, and the present one is {CACHING}.")
    print(
        "Calibrated without each model, its median error is {:.1%}, and {:.1%} with defaults.".format(
            *np.median(left_out, axis=1)
        )
    )


def failures():
    """The Playbook does not say why a run failed, so some failures are not for want of memory."""
    failed = defaultdict(list)
    for row, one in possible(rows_of("training/ultrascale")):
        verdict = (
            "not to fit" if not one.memory.fits else "to be tight" if one.memory.tight else "to have room"
        )
        failed[verdict].append("status=failed" in row["notes"])
    for verdict, outcomes in failed.items():
        print(
            f"ultrascale: {np.mean(outcomes):.0%} failed, of the {len(outcomes)} runs that are said {verdict}."
        )


def memory_and_ranking():
    found = {
        source: list(possible(r for r in runs(source) if r["peak_gb"]))
        for source in ["ultrascale", "torchtitan"]
    }
    table = [
        [source, *errors([one.memory.peak / 1e9 / float(row["peak_gb"]) for row, one in pairs])]
        for source, pairs in found.items()
    ]
    plain = [estimate(row, True).memory.peak / 1e9 / float(row["peak_gb"]) for row, _ in found["ultrascale"]]
    table.append(["ultrascale, with defaults", *errors(plain)])
    for source in [*CALIBRATED_ON, "ultrascale"]:
        ran = [row for row, _ in found[source]] if source in found else runs(source)
        told, untold = (sum(not estimate(row, plain).memory.fits for row in ran) for plain in (False, True))
        print(f"{source}: {told} of {len(ran)} runs are said not to fit, and {untold} with defaults.")
    print_table(["peak memory", "runs", "median error", "bias", "worst"], table)
    calibrate_caching([row for row, _ in found["ultrascale"]])
    failures()
    jobs = defaultdict(list)
    for row, one in found["ultrascale"]:
        jobs[row["model"], row["gpus"], row["global_batch"]].append((one.seconds, float(row["step_seconds"])))
    ranked = [np.array(pairs).T for pairs in jobs.values() if len(pairs) >= 8]
    agreement = np.median([spearmanr(*pair).statistic for pair in ranked])
    regret = np.median([real[modelled.argmin()] / real.min() - 1 for modelled, real in ranked])
    print(f"ultrascale, medians of {len(ranked)} jobs: rank correlation {agreement:.2f};", end=" ")
    print(f"the model's first choice is {regret:.0%} slower than the fastest.")


if __name__ == "__main__":
    times()
    memory_and_ranking()
    start = time.process_time()
    layouts = cv.plan("llama-3-70b", network="dgx-h100", ranks=1024, global_batch=2048, sequence=8192)
    print(
        f"A plan of {len(layouts)} layouts for 70B on 1,024 GPUs took {time.process_time() - start:.1f} s of CPU."
    )
