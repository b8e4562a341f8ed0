import pytest

_ON_GPU = [pytest.param(name, marks=pytest.mark.gpu) for name in ("cuda", "cuda-nccl", "cuda-host")]


@pytest.fixture(params=["shm", "portable", "gloo", *_ON_GPU])
def backend(request):
    """Every backend and GPU route, and shm once more by the route that macOS and Windows take."""
    if request.param.startswith("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs an NVIDIA GPU and a CUDA build of torch")
    return request.param


@pytest.fixture(params=["fork", "portable"])
def route(request, monkeypatch):
    monkeypatch.setenv("COLLVIZ_PORTABLE", str(int(request.param == "portable")))
    return request.param
