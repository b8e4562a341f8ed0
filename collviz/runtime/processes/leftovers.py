"""What a process leaves behind when it is killed."""

import os
import sys
from contextlib import suppress


def remove_leftovers(pid: int) -> None:
    """For a process of ours that has ended, or is about to. LLVM's and Intel's OpenMP keep a file for each."""
    if sys.platform == "linux":
        for folder in ("/dev/shm", "/tmp"):
            with suppress(OSError):
                os.unlink(f"{folder}/__KMP_REGISTERED_LIB_{pid}_{os.getuid()}")
