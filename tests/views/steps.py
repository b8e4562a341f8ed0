"""Small steps across ranks."""

import collviz as cv

DENSE = {
    "model_type": "llama",
    "hidden_size": 768,
    "intermediate_size": 2048,
    "num_hidden_layers": 8,
    "num_attention_heads": 8,
    "vocab_size": 4096,
}
EXPERTS = DENSE | {
    "model_type": "mixtral",
    "num_key_value_heads": 8,
    "num_local_experts": 4,
    "num_experts_per_tok": 2,
}
HOSTILE = "</script><img src=x onerror=fail()>$x$"


def estimate(model=DENSE, **keywords):
    return cv.estimate_training(model, **{"ranks": 8, "global_batch": 16, "sequence": 1024} | keywords)


def trace(**changes):
    spans = [
        cv.Span(0, "stream 7", 0, 0.6, "compute", HOSTILE),
        cv.Span(0, "stream 7", 0.5, 0.7, "copy"),
        cv.Span(0, HOSTILE, 0.6, 1, "communication", call=cv.Call("allreduce", 2**20, 2)),
        cv.Span(1, "stream 7", 0, 1, "compute", "gemm"),
    ]
    return cv.JobTimeline(
        **{"kind": "measured", "title": HOSTILE, "setting": HOSTILE, "spans": spans} | changes
    )
