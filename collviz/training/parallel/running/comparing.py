"""What each rank does: train its part, train the unsplit model beside it, and compare after every step."""

from __future__ import annotations

import torch

from collviz.runtime.rank.rank import Rank
from collviz.schedule.algorithm import Algorithm
from collviz.training.parallel.running.experts import ExpertParallel
from collviz.training.parallel.running.model import Model, new_batch, tensors
from collviz.training.parallel.running.peers import Peers
from collviz.training.parallel.running.pipeline import Pipeline
from collviz.training.parallel.running.result import Account
from collviz.training.parallel.running.task import Task
from collviz.training.parallel.running.tensor import SequenceParallel, TensorParallel
from collviz.training.parallel.running.trainer import Trainer, gradient
from collviz.training.parallel.running.zero import DataParallel, Zero1, Zero2, Zero3

TRAINERS: dict[str, type[Trainer]] = {
    "data": DataParallel,
    "zero1": Zero1,
    "zero2": Zero2,
    "zero3": Zero3,
    "tensor": TensorParallel,
    "sequence": SequenceParallel,
    "gpipe": Pipeline,
    "1f1b": Pipeline,
    "interleaved": Pipeline,
    "expert": ExpertParallel,
}


@torch.enable_grad()
def train_both(rank: Rank, task: Task, algorithms: dict[str, Algorithm], allow_wrong: bool) -> Account:
    peers = Peers(rank, algorithms, allow_wrong)
    split, unsplit = TRAINERS[task.scheme](task, peers), Trainer(task, peers)
    shares, losses, gradients, weights = [], [], [], []
    for step in range(task.steps):
        batch = new_batch(task, step)
        rank.barrier()
        peers.diary.open()
        shares.append(split.step(*batch, peers.diary))
        peers.diary.begin("compute")
        spans = peers.diary.spans.copy()
        losses.append(unsplit.step(*batch))
        gradients.append(_distance(_gradients(split.own), split.cut(_gradients(unsplit.own))))
        weights.append(_distance(split.own, split.cut(unsplit.own)))
    return Account(
        shares,
        losses,
        gradients,
        weights,
        dict(split.ledger.peak),
        dict(unsplit.ledger.peak),
        dict(peers.calls),
        dict(peers.sent),
        list(peers.warnings.values()),
        spans,
    )


def _gradients(model: Model) -> Model:
    return [{name: gradient(weight) for name, weight in unit.items()} for unit in model]


def _distance(ours: Model, right: Model) -> float:
    """The largest difference, or NaN if there is one."""
    pairs = zip(tensors(ours), tensors(right), strict=True)
    return torch.stack([(a - b).abs().max() for a, b in pairs]).max().item()
