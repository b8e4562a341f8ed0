"""Run All."""

from nbclient import NotebookClient


def faults_in_running(notebook, folder):
    """A failure while drawing a result is reported as an output, and does not stop the run."""
    NotebookClient(notebook, timeout=240, resources={"metadata": {"path": str(folder)}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return [output for output in outputs if output.output_type == "error" or output.get("name") == "stderr"]
