import numpy as np
import pytest

from yolov1_edge.layout import CellLayout


def test_the_papers_cell_by_hand():
    layout = CellLayout(boxes=2, classes=3)
    xy, root_wh, confidence, classes = (part.tolist() for part in layout.positions())
    assert (xy, root_wh, confidence, classes) == ([[0, 1], [5, 6]], [[2, 3], [7, 8]], [4, 9], [[10, 11, 12]])
    assert "".join(layout.join("p", "s", "c", "k")) == "ppsscppssckkk"
    assert CellLayout(boxes=2, classes=20).channels == 30


@pytest.mark.parametrize("leading", [(), (0,), (4,), (2, 3, 5)])
@pytest.mark.parametrize("layout", [CellLayout(1, 1), CellLayout(3, 4), CellLayout(2, 4, class_sets=2)])
def test_joining_undoes_splitting(layout, leading):
    cells = np.random.default_rng(0).random((*leading, layout.channels))
    np.testing.assert_array_equal(layout.join(*layout.split(cells)), cells)
