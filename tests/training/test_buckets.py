"""Buckets against live DistributedDataParallel, parameter for parameter."""

import warnings

import pytest
import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

import collviz as cv
from collviz.training.profiles.workload import make_workload
from tests.training import models


@pytest.fixture(scope="module", autouse=True)
def one_rank():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLOO_SOCKET_IFNAME", "lo")
        dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    yield
    dist.destroy_process_group()


def live_buckets(make, cap_mb=None, **settings):
    workload, seen = make_workload(make, None, None), []
    names = {parameter: name for name, parameter in workload.model.named_parameters()}

    def record(state, bucket):
        members = bucket.parameters()
        seen.append((sum(p.nbytes for p in members), [names[p] for p in members]))
        future = torch.futures.Future()
        future.set_result(bucket.buffer())
        return future

    ddp = DistributedDataParallel(workload.model, bucket_cap_mb=cap_mb, **settings)
    ddp.register_comm_hook(None, record)
    with warnings.catch_warnings(action="ignore"):
        for _ in range(4):
            seen.clear()
            workload.loss(workload.fresh_inputs(), ddp).backward()
    return seen


def predicted(model, **options):
    return [(bucket.bytes, bucket.parameters) for bucket in cv.buckets(model, **options)]


@pytest.mark.parametrize("make", models.ALL_USED, ids=lambda make: make.__name__)
def test_buckets_equal_live_ddp(make):
    profile = cv.profile(make, steps=1)
    for cap in (None, 0, 0.004, 0.03, 25):
        assert predicted(profile, cap_mb=cap) == live_buckets(make, cap), cap


@pytest.mark.parametrize("setting", ["find_unused_parameters", "static_graph"])
@pytest.mark.parametrize("make", [models.unused, models.mixed_dtypes, models.wide, models.gpt2])
def test_other_modes_equal_live_ddp(make, setting):
    profile = cv.profile(make, steps=1)
    for cap in (None, 0.004, 0.03):
        assert predicted(profile, cap_mb=cap, **{setting: True}) == live_buckets(
            make, cap, **{setting: True}
        ), cap


def test_an_output_that_the_loss_ignores():
    assert predicted(models.bert, cap_mb=0.01) == live_buckets(models.bert, 0.01, find_unused_parameters=True)


def test_only_the_default_has_a_small_first_bucket():
    assert [len(cv.buckets(models.wide, cap_mb=cap)) for cap in (None, 25, "25MiB")] == [2, 1, 1]


def test_unused_parameters_turn_on_the_search_or_are_refused():
    assert predicted(models.unused, cap_mb=0.004) == live_buckets(
        models.unused, 0.004, find_unused_parameters=True
    )
    with pytest.raises(cv.InputError, match=r"does not use spare\.weight and spare\.bias.*Freeze"):
        cv.buckets(models.unused, find_unused_parameters=False)


def test_a_saved_profile_gives_the_same_buckets(tmp_path):
    cv.profile(models.mixed_dtypes, steps=1).save(tmp_path / "mixed.json")
    assert predicted(tmp_path / "mixed.json", cap_mb=0.03) == live_buckets(models.mixed_dtypes, 0.03)
