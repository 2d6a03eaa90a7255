from experiments.text.table_output import escape_markdown, summarise_accuracies, write_csv


def test_write_csv_formula_text_is_escaped_and_negative_number_is_not(tmp_path):
    write_csv(tmp_path / "table.csv", [{"text": "=1+1", "number": -1}])
    assert (tmp_path / "table.csv").read_text() == "text,number\n'=1+1,-1\n"


def test_escape_markdown_markup_characters_get_backslashes():
    assert escape_markdown("<b>|*") == r"\<b\>\|\*"


def test_summarise_accuracies_three_seeds_gives_sample_deviation_in_percent():
    assert str(summarise_accuracies([0.5, 0.6, 0.7])) == "60.0 ± 10.0"
