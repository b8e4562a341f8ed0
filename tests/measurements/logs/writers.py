"""Writes logs as each tool lays them out, from a simple α-β curve whose times the tests know."""

SIZES = [8 * 4**k for k in range(14)]


def microseconds(size):
    return round(20 + size / 45_000, 2)


ROWS = [(size, microseconds(size) * 1e-6) for size in SIZES]
_FACTORS = {"all_reduce": lambda p: 2 * (p - 1) / p, "broadcast": lambda p: 1, "reduce": lambda p: 1}
_FACTORS["sendrecv"] = lambda p: 1


def nccl_row(size, program, ranks, layout):
    time = microseconds(size)
    algbw = size / time / 1e3
    busbw = algbw * _FACTORS.get(program, lambda p: (p - 1) / p)(ranks)
    count = size // 4 // (1 if program in _FACTORS else ranks)
    redop = "sum" if "reduce" in program else "none"
    root = "0" if program in ("broadcast", "reduce", "gather") else "-1"
    modern = layout not in ("1.0", "2.0")
    labels = [cell for cell in (redop, root) if modern or cell not in ("none", "-1")]
    printed = f"{time / 1e3:.5f}" if layout == "1.0" else f"{time:.2f}"
    spread = ["19.1", "25.0", "24.9", "3.10"] * (layout == "spread")
    check = "0" if modern else "2e-07"
    first = [printed, f"{algbw:.2f}", f"{busbw:.2f}", check, *spread]
    second = [f"{time * 0.9:.2f}", *first[1:3], "N/A" if program == "alltoall" else check, *spread]
    ending = {"timestamps": ["2025-11-03", "10:15:42"], "rccl": ["RING", "LL128", "32"]}.get(layout, [])
    return "".join(f" {cell:>9}" for cell in [size, count, "float", *labels, *first, *second, *ending])


def nccl_log(program="all_reduce", *, ranks=8, nodes=2, layout="2.17", devices=True, pid=100):
    lines = [f"# Collective test starting: {program}_perf"] * (layout == "2.17")
    settings = (
        "# nThreads: 1 nGpus: 1 nRanks: 1 minBytes: 8"
        if layout == "rccl"
        else "# nThread 1 nGpus 1 minBytes 8"
    )
    lines += [settings, "#", "# Using devices"]
    for rank in range(ranks if devices else 0):
        job = {"1.0": "", "2.0": f"Pid {pid + rank} "}.get(layout, f"Group  0 Pid {pid + rank} ")
        host = f"gpu-{rank * nodes // ranks}"
        lines.append(f"#  Rank {rank:2} {job}on {host} device  0 [0000:07:00] NVIDIA H100 80GB HBM3")
    labels = ["redop"] * ("reduce" in program) + ["root"] * (program in ("broadcast", "reduce", "gather"))
    if layout == "1.0":
        lines.append(
            f"#  bytes  N  type  {' '.join(labels).replace('redop', 'op')}" + "  time  algbw  busbw  res" * 2
        )
    else:
        labels, check = (labels, "error") if layout == "2.0" else (["redop", "root"], "#wrong")
        lines.append("#        out-of-place       in-place")
        lines.append(f"#  size  count  type  {'  '.join(labels)}" + f"  time  algbw  busbw  {check}" * 2)
        lines.append("#  (B)  (elements)" + "  (us)  (GB/s)  (GB/s)" * 2)
    lines += [nccl_row(size, program, ranks, layout) for size in SIZES]
    return "\n".join([*lines, "# Out of bounds values : 0 OK", "# Avg bus bandwidth    : 21.5", "#", ""])


def nccl_json(program="all_reduce", hosts="ab", threads=1, gpus=8):
    """The report of -J, from one process for each letter of `hosts`."""
    each, results = threads * gpus, []
    for size, seconds in ROWS:
        algbw = size / seconds / 1e9
        busbw = algbw * _FACTORS[program](len(hosts) * each)
        timing = {"time": seconds * 1e6, "alg_bw": round(algbw, 6), "bus_bw": round(busbw, 6), "nwrong": 0.0}
        redop, root = ("sum", "    -1") if "reduce" in program else ("none", "     0")
        labels = {"size": size, "count": size // 4, "type": "float", "redop": redop, "root": root}
        results.append(labels | {"out_of_place": timing, "in_place": dict(timing)})
    devices = [{"rank": str(at * each), "pid": str(at), "hostname": host} for at, host in enumerate(hosts)]
    config = {"nthreads": threads, "ngpus": gpus, "devices": devices}
    return {"args": [f"./{program}_perf"], "config": config, "results": results}


def osu_log(title="OSU MPI Allreduce Latency Test v7.4", heading="Avg Latency(us)", extra=""):
    rows = [f"{size:<12}{microseconds(size):>16.2f}{extra}" for size in SIZES]
    return "\n".join([f"# {title}", "# Datatype: MPI_INT.", f"# Size       {heading}", *rows, ""])


def imb_log(test="Allreduce", ranks=64):
    head = ["#----------", f"# Benchmarking {test} ", f"# #processes = {ranks} ", "#----------"]
    head.append("       #bytes #repetitions  t_min[usec]  t_max[usec]  t_avg[usec]")
    times = [(size, microseconds(size)) for size in SIZES]
    return "\n".join(
        [*head, *(f"{n:13} {1000:12} {t / 2:12.2f} {t * 2:12.2f} {t:12.2f}" for n, t in times), ""]
    )


def table(heading="bytes,time (us)", row="{size},{time:.2f}"):
    return "\n".join([heading, *(row.format(size=size, time=microseconds(size)) for size in SIZES), ""])
