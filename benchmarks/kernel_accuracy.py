"""The model of a GPU's kernels against published runs of training in which communication is a small part.

./run python benchmarks/kernel_accuracy.py

It reads measured/ in the folder that COLLVIZ_REFERENCE_DATA names.
"""

import csv
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import collviz as cv
from collviz.cli.output import print_table

MEASURED = Path(os.environ.get("COLLVIZ_REFERENCE_DATA", Path(__file__).parents[2] / "shared")) / "measured"
GPUS = {"A100-80GB": "a100", "A100-40GB": "a100-40gb", "H100-80GB": "h100"}
SHAPE = {
    "hidden_size": "hidden",
    "num_hidden_layers": "layers",
    "intermediate_size": "ffn",
    "vocab_size": "vocab",
}
SHAPE |= {"num_attention_heads": "heads", "num_key_value_heads": "kv_heads"}
GPT2_SHAPE = {"n_embd": "hidden", "n_layer": "layers", "n_inner": "ffn", "vocab_size": "vocab"}
GPT2_SHAPE |= {"n_head": "heads", "n_positions": "seq"}


def rows_of(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader((MEASURED / f"{name}.csv").read_text().splitlines()))


def training() -> Iterator[tuple[str, str, float]]:
    """Data-parallel steps in 16 bits. The whole step is held against forward and backward alone."""
    for source, most_gpus in [("llm_foundry", 8), ("ultrascale", 8), ("fms_fsdp", 128)]:
        for row in rows_of(f"training/{source}"):
            plain = (row["precision"], row["tp"], row["pp"]) == ("bf16", "1", "1") and row["step_seconds"]
            if not plain or int(row["gpus"]) > most_gpus or row["recompute"] not in ("none", "full"):
                continue
            family, shape = ("llama", SHAPE) if row["gated_mlp"] == "1" else ("gpt2", GPT2_SHAPE)
            config = {"model_type": family, **{key: int(row[column]) for key, column in shape.items()}}
            batch, sequence, gpu = int(row["micro_batch"]), int(row["seq"]), GPUS[row["gpu"]]
            profile = cv.profile(config, gpu=gpu, batch=batch, sequence=sequence, dtype="bfloat16")
            each = profile.forward * (1 + (row["recompute"] == "full")) + profile.backward
            step = each * int(row["global_batch"]) / int(row["gpus"]) / batch
            what = f"{source}, {'up to' if sequence <= 4096 else 'over'} 4,096 tokens"
            yield what, gpu, step / float(row["step_seconds"])


if __name__ == "__main__":
    errors = defaultdict(list)
    for what, gpu, ratio in training():
        errors[what, gpu].append(ratio - 1)
    print_table(
        ["runs", "GPU", "how many", "median error", "median bias"],
        [
            [*key, len(e), f"{np.median(np.abs(e)):.0%}", f"{np.median(e):+.0%}"]
            for key, e in sorted(errors.items())
        ],
    )
