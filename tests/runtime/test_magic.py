"""`%%ranks`, in a real IPython shell."""

import json

from tests.support.runs import all_gone, run_script

CELLS = {
    "define": "import collviz as cv\nfactor = 10\n@cv.algorithm('allreduce')\n"
    "def mine(comm, data):\n    cv.get_algorithm('allreduce/ring')(comm, data)",
    "first": "%%ranks 2\nx = torch.tensor([rank + 1.0])\nif rank == 1:\n    print('before', x.item())\n"
    "dist.all_reduce(x)\nx.item()",
    "borrow": "%%ranks 2 --send factor\nrank.run(mine, x * factor).item()",
    "raise": "%%ranks 2\ny = 1 / rank\ndist.barrier() if rank == 0 else None",
    "kept": "%%ranks 2\ndist.all_reduce(x)\nx.item()",
    "syntax": "%%ranks 2\nx = = 1",
    "usage": "%%ranks two\nx",
    "hang": "%%ranks 2 --timeout 1\nif rank == 0:\n    dist.all_reduce(x)",
    "shown": "%%ranks 2 --no-raise\nmissing",
    "after": "%%ranks 2\nimport os\ndist.all_reduce(x)\nos.getpid()",
    "stop": "%ranks stop",
}
SHELL = """
import contextlib, io, json
from IPython.core.interactiveshell import InteractiveShell
shell, shown = InteractiveShell.instance(colors="nocolor"), {{}}
for name, cell in {cells!r}.items():
    with contextlib.redirect_stdout(io.StringIO()) as out:
        shell.run_cell(cell)
    shown[name] = out.getvalue()
print(json.dumps(shown))
"""


def test_cells_run_on_live_ranks(tmp_path, route, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    shown = json.loads(run_script(tmp_path, SHELL.format(cells=CELLS))[0])
    assert shown["first"].endswith("[rank 0] 3.0\n[rank 1] before 2.0\n[rank 1] 3.0\n")
    assert shown["borrow"].endswith("[ranks 0 and 1] 60.0\n")
    assert "Rank 0 raised ZeroDivisionError: division by zero\n    line 2: y = 1 / rank" in shown["raise"]
    assert shown["kept"].endswith("[ranks 0 and 1] 6.0\n")
    assert "Line 2: invalid syntax" in shown["syntax"]
    assert "%%ranks N" in shown["usage"]
    assert "for rank 1 in dist.all_reduce:\n    line 3: dist.all_reduce(x)" in shown["hang"]
    assert "Ranks 0 and 1 raised NameError" in shown["shown"]
    pids = {int(line.split()[-1]) for line in shown["after"].splitlines()}
    assert len(pids) == 2
    assert all_gone(pids)
