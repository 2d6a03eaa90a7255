import io

from offlabel_core.reporting.figures import create_figure


def test_create_figure_log_axis_has_plain_tick_labels(tmp_path):
    with create_figure(tmp_path / "figure.png") as (axes,):
        axes.semilogx([1, 10_000], [0, 1])
    assert {"1", "100", "10,000"} <= {label.get_text() for label in axes.get_xticklabels()}
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")


def test_create_figure_invalid_mathtext_is_written_literally_to_file_object():
    with create_figure(buffer := io.BytesIO(), file_format="svg") as (axes,):
        axes.set_title(r"$\undefined$")
    assert b"<svg" in buffer.getvalue() and rb"$\undefined$" in buffer.getvalue()
