"""A Jupyter kernel of this very Python, whatever kernels the user has installed."""

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager


def own_kernel() -> KernelManager:
    return KernelManager(kernel_name="python3", kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
