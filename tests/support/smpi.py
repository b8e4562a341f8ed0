"""SimGrid's SMPI, set to collviz's semantics: an independent simulator to compare with."""

import math
import subprocess

from collviz.schedule.schedule import COPY, SEND

# Plain max-min sharing, no traffic in the other direction, and every send waits for its receive.
SETTINGS = {
    "network/model": "CM02",
    "network/crosstraffic": 0,
    "network/TCP-gamma": 0,
    "smpi/simulate-computation": "no",
    "smpi/send-is-detached-thresh": 0,
    "smpi/wtime": 0,
    "smpi/privatization": "no",
    "contexts/stack-size": 256,
}

_PROGRAM = """
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    int r, p;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &r);
    MPI_Comm_size(MPI_COMM_WORLD, &p);
    int n = atoi(argv[1]);
    char *buffer = SMPI_SHARED_MALLOC(n);
    BODY
    printf("finished %.12g\\n", MPI_Wtime());
    MPI_Finalize();
    return 0;
}
"""
RING = """
    for (int k = 0; k < 2 * (p - 1); k++)
        MPI_Sendrecv(buffer, n / p, MPI_BYTE, (r + 1) % p, 0, buffer + n / p, n / p, MPI_BYTE, (r + p - 1) % p, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
"""
BIDIRECTIONAL_RING = """
    MPI_Request requests[4];
    for (int k = 0; k < 2 * (p - 1); k++) {
        for (int i = 0, way = 1; i < 4; i += 2, way = p - 1) {
            MPI_Isend(buffer, n / p / 2, MPI_BYTE, (r + way) % p, 0, MPI_COMM_WORLD, &requests[i]);
            MPI_Irecv(buffer + n / p, n / p / 2, MPI_BYTE, (r + p - way) % p, 0, MPI_COMM_WORLD, &requests[i + 1]);
        }
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    }
"""
PAIRWISE = """
    for (int i = 1; i < p; i++)
        MPI_Sendrecv(buffer, n / p, MPI_BYTE, r ^ i, 0, buffer + n / p, n / p, MPI_BYTE, r ^ i, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
"""
# Reads lines of "verb peer bytes" from the file named after the rank.
REPLAY = """
    char name[32], verb;
    int peer, bytes, posted = 0;
    MPI_Request requests[256];
    sprintf(name, "%d.verbs", r);
    FILE *file = fopen(name, "r");
    while (fscanf(file, " %c %d %d", &verb, &peer, &bytes) == 3) {
        if (verb == 's') MPI_Isend(buffer, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[posted++]);
        if (verb == 'r') MPI_Irecv(buffer, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[posted++]);
        if (verb == 'w') MPI_Waitall(posted, requests, MPI_STATUSES_IGNORE), posted = 0;
    }
"""


def build(folder, body):
    (folder / "program.c").write_text(_PROGRAM.replace("BODY", body))
    subprocess.run(["smpicc", "-O2", "program.c", "-o", "program"], cwd=folder, check=True)


def write_verbs(folder, schedule):
    ops = schedule.ops
    for rank in range(schedule.ranks):
        lines = []
        for step in schedule.steps_of(rank):
            for op in schedule.ops_of(step):
                if ops.kind[op] != COPY:
                    size = 4 * schedule.piece_lengths[ops.piece[op]]
                    lines.append(f"{'s' if ops.kind[op] == SEND else 'r'} {ops.peer[op]} {size}")
            lines.append("w 0 0")
        (folder / f"{rank}.verbs").write_text("\n".join(lines))


def flat_platform(ranks, latency, bandwidth):
    return (
        f'<cluster id="all" prefix="h" suffix="" radical="0-{ranks - 1}" speed="1Gf" bw="{bandwidth}Bps" '
        f'lat="{latency / 2}s" sharing_policy="SPLITDUPLEX"/>'
    )


def torus_platform(sides, latency, bandwidth):
    """SimGrid's own torus, with its own routing."""
    return (
        f'<cluster id="all" topology="TORUS" topo_parameters="{",".join(map(str, sides))}" prefix="h" suffix="" '
        f'radical="0-{math.prod(sides) - 1}" speed="1Gf" bw="{bandwidth}Bps" lat="{latency}s" '
        'sharing_policy="SPLITDUPLEX"/>'
    )


def leaf_platform(ranks, latency, bandwidth, *, per_leaf, uplink):
    """One rank to a host, and one link of bandwidth `uplink` from each leaf to the spines and one back."""
    lines = [f'<host id="h{rank}" speed="1Gf"/>' for rank in range(ranks)]
    for way in ("out", "in"):
        lines += [
            f'<link id="{way}{r}" bandwidth="{bandwidth}Bps" latency="{latency / 2}s"/>' for r in range(ranks)
        ]
        lines += [
            f'<link id="leaf-{way}{leaf}" bandwidth="{uplink}Bps" latency="0s"/>'
            for leaf in range(ranks // per_leaf + 1)
        ]
    for src in range(ranks):
        for dst in set(range(ranks)) - {src}:
            a, b = src // per_leaf, dst // per_leaf
            route = [f"out{src}", *([f"leaf-out{a}", f"leaf-in{b}"] if a != b else []), f"in{dst}"]
            hops = "".join(f'<link_ctn id="{link}"/>' for link in route)
            lines.append(f'<route src="h{src}" dst="h{dst}" symmetrical="NO">{hops}</route>')
    return f'<zone id="all" routing="Full">{"".join(lines)}</zone>'


def run(folder, platform, ranks, size):
    """The simulated time at which the last rank finishes."""
    (folder / "platform.xml").write_text(
        '<?xml version="1.0"?>\n<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">\n'
        f'<platform version="4.1">{platform}</platform>'
    )
    (folder / "hosts").write_text("".join(f"h{rank}\n" for rank in range(ranks)))
    command = ["smpirun", "-np", str(ranks), "-platform", "platform.xml", "-hostfile", "hosts"]
    command += [f"--cfg={key}:{value}" for key, value in SETTINGS.items()]
    done = subprocess.run([*command, "./program", str(size)], cwd=folder, capture_output=True, text=True)
    times = [float(line.split()[1]) for line in done.stdout.splitlines() if line.startswith("finished")]
    if len(times) != ranks:
        raise RuntimeError(f"SMPI failed:\n{done.stderr[-2000:]}")
    return max(times)
