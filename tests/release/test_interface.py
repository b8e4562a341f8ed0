"""Whatever the release offered is still offered. survey.py made release.json from the release's own code."""

import inspect
import json

import pytest

from tests.release import survey

RELEASE = json.loads((survey.HERE / "release.json").read_text(encoding="utf-8"))


def broken_calls(released, function):
    """The parameters through which a call that worked could now fail, or mean something else."""
    today = survey.parameters(function)

    def positional(parameters):
        return [name for name, (kind, *_) in parameters.items() if "POSITIONAL" in kind]

    broken = [
        name
        for place, name in enumerate(positional(released))
        if positional(today)[place : place + 1] != [name]
    ]
    for name, (kind, *default) in released.items():
        if kind == "VAR_KEYWORD":
            broken += [name] * all(now != kind for now, *_ in today.values())
        elif (
            name not in today
            or (default and today[name][1:] != default)
            or today[name][0] not in (kind, "POSITIONAL_OR_KEYWORD")
        ):
            broken.append(name)
    required = [name for name, (kind, *default) in today.items() if not default and "VAR" not in kind]
    return broken + [name for name in required if name not in released]


@pytest.mark.parametrize("name", RELEASE["names"])
def test_names_and_parameters(name):
    item = survey.public_names()[name]
    if isinstance(item, type) and issubclass(item, Exception):
        assert issubclass(item, survey.cv.CollvizError)
    else:
        assert broken_calls(RELEASE["names"][name], item) == []


def test_commands_options_and_their_defaults():
    today = survey.options()
    changed = [
        (command, option, default)
        for command, options in RELEASE["options"].items()
        for option, default in options.items()
        if today[command].get(option) != default
    ]
    assert changed == []


@pytest.mark.parametrize("command", RELEASE["json"])
def test_json_keys(command, tmp_path):
    assert sorted(set(RELEASE["json"][command]) - survey.json_keys(command, tmp_path)) == []


@pytest.fixture(scope="module")
def result_of(shared_world):
    return survey.evaluator(shared_world(2, distributed=True))


@pytest.mark.parametrize("code", RELEASE["attributes"])
def test_documented_attributes_of_results(code, result_of):
    result, released = result_of(code), RELEASE["attributes"][code]
    assert [name for name in released if name not in dir(result)] == []
    for name, parameters in released.items():
        if parameters:
            method = getattr(type(result), name)
            assert inspect.isfunction(method) and broken_calls(parameters, method) == [], name
