"""Drives the lessons of a live site in a browser's page."""

_NOTEBOOK = "window.jupyterapp?.shell.currentWidget"
_CELLS = f"{_NOTEBOOK}.content.model.toJSON().cells"
PLAYER = ".cv-player"
PATIENCE = 280_000


def open_lesson(page, address):
    """Returns once its cells can be run, which is before Python has started."""
    page.goto(address, timeout=PATIENCE, wait_until="commit")
    # The page reloads once, to be isolated.
    ready = (
        f"crossOriginIsolated && {_NOTEBOOK}?.context?.isReady && {_NOTEBOOK}.sessionContext.session?.kernel"
    )
    page.wait_for_function(f"Boolean({ready})", timeout=PATIENCE, polling=100)


def set_cells(page, sources):
    cells = [{"cell_type": "code", "source": source, "metadata": {"trusted": True}} for source in sources]
    page.evaluate(
        f"""cells => {{
            const notebook = {_NOTEBOOK}.content.model.sharedModel;
            const before = notebook.cells.length;
            notebook.insertCells(before, cells);
            notebook.deleteCellRange(0, before);
        }}""",
        cells,
    )


def run_lesson(page):
    """Run every cell, as far as the first error, and return the cells with their outputs."""
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells').then(() => null)")
    return [cell for cell in page.evaluate(_CELLS) if cell["cell_type"] == "code"]


def shown(cell):
    """A cell's outputs as text."""

    def text(output):
        data = output.get("data", {})
        plain = data.get("text/markdown") or data.get("text/plain") or output.get("text")
        return "".join(plain or "\n".join(output.get("traceback", [])))

    return "\n".join(map(text, cell["outputs"])).strip()


def errors(cells):
    return [shown(cell) for cell in cells if any(out["output_type"] == "error" for out in cell["outputs"])]
