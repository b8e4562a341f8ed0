import functools

import pytest

import collviz as cv


@pytest.fixture(scope="session")
def shared_world():
    """Worlds that tests share, since starting one with torch takes seconds."""
    made = []

    @functools.cache
    def get(ranks, backend="shm", distributed=False):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("COLLVIZ_PORTABLE", str(int(backend == "portable")))
            backend = backend.replace("portable", "shm")
            made.append(cv.World(ranks, backend=backend, distributed=distributed, timeout=120))
        return made[-1]

    yield get
    for world in made:
        world.close()


@pytest.fixture(params=["shm", "portable", "gloo", pytest.param("cuda", marks=pytest.mark.gpu)])
def backend(request):
    """Every backend, and shm once more by the route that macOS and Windows take."""
    if request.param == "cuda":
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs an NVIDIA GPU and a CUDA build of torch")
    return request.param


@pytest.fixture(params=["fork", "portable"])
def route(request, monkeypatch):
    monkeypatch.setenv("COLLVIZ_PORTABLE", str(int(request.param == "portable")))
    return request.param
