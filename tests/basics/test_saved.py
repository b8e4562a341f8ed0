from typing import Literal

import pytest
from pydantic import ConfigDict, Field, field_validator

from collviz.basics.errors import InputError
from collviz.basics.saved import Saved, validated


class Run(Saved):
    seconds: float = Field(gt=0, le=1e6)


class Form(Saved):
    model_config = ConfigDict(extra="forbid")
    version: Literal[1, 2]
    runs: list[Run] = Field(min_length=1)
    name: str = "a"

    @field_validator("name")
    @classmethod
    def _named(cls, name):
        if not name:
            raise InputError("Give it a name.")
        return name


GOOD = {"version": 1, "runs": [{"seconds": 2}]}


def test_an_older_version_is_read():
    assert validated(Form, GOOD, "f.json", version=2).runs[0].seconds == 2


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"version": 1}, '"runs" is missing'),
        ({"version": 1, "rnus": []}, 'there is no key "rnus"'),
        (GOOD | {"version": 0}, '"version" must be 1 or 2, not 0'),
        (GOOD | {"runs": []}, '"runs" must be a list of at least 1, not 0'),
        (GOOD | {"runs": [{"seconds": 2e6}]}, '"runs[0].seconds" must be at most 1,000,000, not 2000000.0'),
        (GOOD | {"runs": [{"seconds": "soon"}]}, "\"runs[0].seconds\" must be a number, not 'soon'"),
        (GOOD | {"name": ""}, 'in "name": Give it a name'),
        ([1], "its content must be a set of keys and values, not [1]"),
    ],
)
def test_an_error_names_the_file_the_field_and_the_cause(data, cause):
    with pytest.raises(InputError) as raised:
        validated(Form, data, "f.json", version=2, advice="Make it again.")
    assert str(raised.value) == f"f.json: {cause}. Make it again."


def test_a_newer_file_asks_for_an_upgrade_whatever_else_it_holds():
    with pytest.raises(InputError, match=r"version 3.*up to 2\. Upgrade collviz"):
        validated(Form, {"version": 3, "new": 1}, "f.json", version=2)
