"""A Jupyter kernel of this very Python, whatever kernels the user has installed."""

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

from collviz.runtime.processes.leftovers import remove_leftovers


class _TidyManager(KernelManager):
    def shutdown_kernel(self, now: bool = False, restart: bool = False) -> None:
        pid = getattr(self.provisioner, "pid", None)
        super().shutdown_kernel(now=now, restart=restart)
        if pid:
            remove_leftovers(pid)


def own_kernel() -> KernelManager:
    return _TidyManager(kernel_name="python3", kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
