import nbformat

from collviz.course.folder import notebooks
from collviz.course.live.colab import write_colab
from collviz.course.live.site import Repository, Site


def test_each_copy_installs_collviz_and_then_is_the_lesson(tmp_path):
    write_colab(Site(tmp_path, None, Repository("https://github.com/someone/fork"), print))
    copies = {}
    for path in notebooks():
        original, copy = nbformat.read(path, 4), nbformat.read(tmp_path / "colab" / path.name, 4)
        nbformat.validate(copy)
        assert '"collviz @ git+https://github.com/someone/fork"' in copy.cells[0].source
        code = [
            [cell.source for cell in cells if cell.cell_type == "code"]
            for cells in (original.cells, copy.cells)
        ]
        assert code[0] == code[1][1:]
        copies[path.stem[:2]] = copy
    assert copies["10"].metadata.accelerator == "GPU" and "accelerator" not in copies["02"].metadata
    next_lesson = (
        "(https://colab.research.google.com/github/someone/fork/blob/colab/03_trees_and_butterflies.ipynb)"
    )
    assert any(next_lesson in cell.source for cell in copies["02"].cells)
