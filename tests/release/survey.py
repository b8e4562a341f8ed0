"""What users can rely on in whichever collviz is imported, as plain data.

To make release.json and saved/ from a release, unpack it and run this file with it on the path:

    git archive --prefix=release/ COMMIT | tar -x
    PYTHONPATH=release ./run python tests/release/survey.py
"""

import contextlib
import inspect
import io
import json
import re
import tempfile
from pathlib import Path

import numpy as np
import typer

import collviz as cv
import collviz.course
from collviz.cli import build_app, main
from collviz.runtime.launcher import join

HERE = Path(__file__).parent
SAVED = HERE / "saved"
PROFILE, CLUSTER = SAVED / "profile.json", SAVED / "cluster.toml"
FIT, SWAPPED_FIT = SAVED / "fit.json", SAVED / "swapped_fit.json"
# Run in this folder, with --json.
COMMANDS = [
    "doctor",
    "list",
    "check allreduce/ring --ranks 2",
    "check forgetful.py:forgetful --ranks 2",
    "trace allreduce/ring --ranks 2 --size 1KiB",
    "score allreduce/ring --ranks 4 --size 1MiB",
    "run allreduce/ring --ranks 2 --size 1KiB",
    "bench allreduce/ring --ranks 2 --sizes 1KiB",
    "simulate allreduce/ring --ranks 16 --size 1MiB --network dgx-h100",
    "simulate allreduce/ring --ranks 16 --size 1MiB --network dgx-h100 --estimate",
    "networks",
    "networks roce-100g",
    "networks dgx-h100",
    "logs times.csv",
    "fit times.csv",
    "predict saved/fit.json --nodes 8 --sizes 1MiB",
    "predict saved/fit.json --compare times.csv",
    "buckets saved/profile.json",
    "profile gpt-2 -o {folder}/profile.json",
    "tune saved/profile.json --ranks 8 --network roce-100g",
    "compare saved/profile.json --ranks 8 --network roce-100g,tcp-25g",
    "inference llama-3-8b --ranks 4",
    "grade {folder} -o {folder}/grades.csv",
]
# One of each kind of result.
RESULTS = [
    "forgetful",
    "cv.check(forgetful, 2)",
    "cv.check(forgetful, 2).problems[0]",
    "cv.scorecard('allreduce/ring', 4, '1MiB')",
    "cv.mpich_choice('allreduce', ranks=8, size='1MiB')",
    "cv.get_network('dgx-h100')",
    "cv.get_network('dgx-h100').fabric",
    "cv.simulate('allreduce/ring', **case)",
    "cv.simulate('allreduce/ring', **case).link_loads[0]",
    "cv.estimate('allreduce/ring', **case)",
    "cv.incast()",
    "cv.sample_log('alps-2')",
    "cv.sample_log('alps-2').rows[0]",
    "fit",
    "fit.predict(nodes=8)",
    "fit.compare(cv.sample_log('alps-8'))",
    "world",
    "world.run('allreduce/ring', [np.ones(4), np.ones(4)])",
    "cv.bench('allreduce/ring', sizes=[16], world=world, progress=False)",
    "cv.profile(PROFILE)",
    "cv.buckets(PROFILE)",
    "cv.buckets(PROFILE)[0]",
    "tuning",
    "tuning.step(None)",
    "tuning.step(None).buckets[0]",
    "cv.compare(PROFILE, ranks=8, networks=['roce-100g', 'tcp-25g'])",
    "cv.compare(PROFILE, ranks=8, networks=['roce-100g', 'tcp-25g'])[0]",
    "served",
    "served.decode",
    "served.decode['one_shot']",
    "served.crossover",
    "served.memory",
    "cv.Decoder(layers=1)",
    "cv.Decoder(layers=1).generate('a', steps=1, world=world)",
    "cv.animate('allreduce/ring')",
    "load_lesson('01_why_allreduce')",
]


def parameters(function):
    """Each parameter's kind, and its default if it has one."""
    return {
        each.name: [each.kind.name, *([] if each.default is each.empty else [repr(each.default)])]
        for each in inspect.signature(function).parameters.values()
    }


def public_names():
    names = {f"cv.{name}": getattr(cv, name) for name in cv.__all__} | {"join": join}
    return names | {f"course.{name}": getattr(collviz.course, name) for name in collviz.course.__all__}


def options():
    """Each command's spellings of options, and its arguments by position, with their defaults."""
    return {
        name: {
            spelling: str(each.default)
            for place, each in enumerate(command.params)
            for spelling in (each.opts if each.param_type_name == "option" else [f"argument {place}"])
        }
        for name, command in typer.main.get_command(build_app()).commands.items()
    }


def keys(value, path=""):
    """The path of every key, such as "[].ranks"."""
    if isinstance(value, list):
        return {key for item in value for key in keys(item, f"{path}[]")}
    if isinstance(value, dict):
        return {
            key for name, item in value.items() for key in (f"{path}.{name}", *keys(item, f"{path}.{name}"))
        }
    return set()


def json_keys(command, folder):
    Path(folder, "student.ipynb").write_text('{"cells": []}')
    with (
        contextlib.chdir(HERE),
        contextlib.redirect_stdout(io.StringIO()) as out,
        contextlib.suppress(SystemExit),
    ):
        main([*(word.format(folder=folder) for word in command.split()), "--json"])
    return keys(json.loads(out.getvalue()))


def evaluator(world):
    """A function from an entry of RESULTS to its value."""
    forgetful = cv.algorithm("allreduce")(lambda comm, data: None)
    case = {"ranks": 16, "size": "1MiB", "network": "dgx-h100"}
    made = {"cv": cv, "np": np, "world": world, "case": case, "forgetful": forgetful}
    made |= {"fit": cv.load_fit(FIT), "tuning": cv.tune(str(PROFILE), ranks=8, network="roce-100g")}
    made |= {"served": cv.estimate_inference("llama-3-8b"), "PROFILE": str(PROFILE)}
    made |= {"load_lesson": collviz.course.load_lesson}
    return lambda code: eval(code, made)


def documented(result, words):
    """The attributes that the manual, a lesson or a film names, each with its parameters if it is a method."""

    def foreign(name):
        return any(
            name in vars(base) for base in type(result).__mro__ if not base.__module__.startswith("collviz")
        )

    found = {
        name: getattr(type(result), name, None) for name in dir(result) if name in words and not foreign(name)
    }
    return {name: parameters(item) if inspect.isfunction(item) else {} for name, item in found.items()}


def write_saved_files():
    import torch

    model = torch.nn.Sequential(torch.nn.Linear(8, 64), torch.nn.BatchNorm1d(64), torch.nn.Linear(64, 4))
    model[0].bias.requires_grad = False
    model[2].spare = torch.nn.Parameter(torch.zeros(3))
    cv.profile(model, torch.ones(2, 8)).save(PROFILE)
    fit = cv.fit(cv.sample_log("alps-2"), cv.sample_log("alps-4"), hardware="roce-200g", nics=4, name="alps")
    fit.save(FIT)
    fit.with_fabric("infiniband-ndr", nics=2).save(SWAPPED_FIT)
    fabric = cv.Link(latency="3us", bandwidth="200Gb/s", overhead="1us", reduction=1e-11, name="ours")
    layout = {"nodes": 12, "ranks_per_node": 4, "nics": 2, "nodes_per_leaf": 6, "oversubscription": 2}
    cv.Cluster(fabric=fabric, inside="nvlink4", routing="ecmp", name="lab", source="us", **layout).save(
        CLUSTER
    )


def survey(folder):
    release = Path(cv.__file__).parents[1]
    manual = "".join(page.read_text(encoding="utf-8") for page in release.glob("docs/*.md"))
    scripts = [*release.glob("lessons/*.ipynb"), *release.glob("animations/*.py")]
    words = set(re.findall(r"\b[a-z]\w*", " ".join(re.findall(r"`+([^`]+)`+", manual))))
    words |= {word for path in scripts for word in re.findall(r"\.([a-z]\w*)", path.read_text("utf-8"))}
    words -= {"title", "label", "table", "rows"}  # many results have one, but the manual means other things
    with cv.World(2) as world:
        result_of = evaluator(world)
        attributes = {code: documented(result_of(code), words) for code in RESULTS}
    return {
        "names": {
            name: {} if isinstance(item, type) and issubclass(item, Exception) else parameters(item)
            for name, item in public_names().items()
        },
        "options": options(),
        "json": {command: sorted(json_keys(command, folder)) for command in COMMANDS},
        "attributes": attributes,
    }


if __name__ == "__main__":
    write_saved_files()
    with tempfile.TemporaryDirectory() as scratch:
        parts = survey(scratch)
    # One entry on each line.
    sections = [
        f'"{part}": {{\n'
        + ",\n".join(json.dumps({key: value})[1:-1] for key, value in entries.items())
        + "\n}"
        for part, entries in parts.items()
    ]
    (HERE / "release.json").write_text("{" + ",\n".join(sections) + "}\n", encoding="utf-8")
