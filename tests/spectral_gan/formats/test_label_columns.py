import numpy as np
import pytest

from offlabel_core.errors import InputError
from spectral_gan.formats import read_scene


@pytest.fixture
def spectra_path(write_npy):
    return write_npy("a.npy", np.arange(1, 9).reshape(4, 2))


@pytest.mark.parametrize(
    "text",
    [
        "0\n1\n1\n0\n",
        "0\n0\n1\n1\n0\n",  # pandas names an unnamed series 0
        ",0\n0,0\n1,1\n2,1\n3,0\n",
        "y\n0.0\n1.0\n1.0\n0.0\n\n",
        "elm\noak\noak\nelm\n",
        "Survey of May\nclass\n0\n1\n\n1\n0\n",
        "p,elm\nq,oak\nr,oak\ns,elm\n",
        "id,species\np,elm\nq,oak\nr,oak\ns,elm\nTotal,4\n",
        "id,elm,oak\np,1,0\nq,0,1\nr,0,1\ns,1,0\n",
        "1,0\n0,1\n0,1\n1,0\n",
    ],
)
def test_label_table_in_any_form_gives_same_labels(write_text, spectra_path, text):
    assert read_scene(spectra_path, write_text("y.csv", text)).labels.tolist() == [0, 1, 1, 0]


def test_label_table_empty_line_is_missing_label(write_text, spectra_path):
    scene = read_scene(spectra_path, write_text("y.csv", "label\n4\n\n5\n4\n"))
    assert (scene.spectra[:, 0].tolist(), scene.labels.tolist()) == ([1, 5, 7], [4, 5, 4])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("label\nelm\noak\nelm\n", r"shape \(3,\)"),
        ("1\n0\n1\n1\n0\n", r"shape \(5,\)"),
        ("coarse,fine\n1,2\n1,3\n1,2\n1,3\n", "one of 'coarse', 'fine'"),
        ("name\np\nq\nr\ns\n", "Cannot tell which column"),
        ("label\n", "no labels"),
    ],
)
def test_unusable_label_table_is_refused(write_text, spectra_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_scene(spectra_path, write_text("y.csv", text))
