"""The `%%ranks` cell magic. This is loaded with collviz itself, so it imports the rest on first use."""

from __future__ import annotations

from typing import Any

from collviz.basics.errors import InputError


class Interrupted(KeyboardInterrupt):
    def _render_traceback_(self) -> list[str]:
        # IPython shows this in place of frames from inside collviz.
        return [f"\x1b[31mKeyboardInterrupt\x1b[0m: {self}"]


def load_ipython_extension(shell: Any) -> None:
    """Register `%%ranks`."""
    if getattr(shell.find_cell_magic("ranks"), "__module__", None) == __name__:
        return
    session = None

    def ranks(line: str, cell: str | None = None) -> None:
        """Run this cell on N live processes that have torch.distributed set up.

            %%ranks N [--backend shm|gloo|cuda] [--timeout 30s] [--send NAME,NAME] [--restart] [--no-raise]

        The cell has `rank`, `size`, `torch`, `dist`, `np` and `cv`, and the variables of earlier `%%ranks` cells
        with the same N. The notebook's algorithms, functions and classes are sent when the cell uses them;
        other values are sent by --send. With --no-raise a failure is shown, and the notebook goes on.
        `%ranks stop` ends the processes.
        """
        from collviz.runtime.cells.cells import USAGE, Session

        nonlocal session
        session = session or Session(shell.user_ns)
        if cell is not None:
            try:
                session.run(line, cell)
            except KeyboardInterrupt:
                raise Interrupted(
                    "The cell was stopped. If its ranks did not stop in time, they have ended and lost their "
                    "variables, so run the earlier %%ranks cells again."
                ) from None
        elif line.strip() == "stop":
            session.stop()
        else:
            raise InputError(f"Begin a cell with {USAGE}, or end the processes with %ranks stop.")

    shell.register_magic_function(ranks, "line_cell", "ranks")
