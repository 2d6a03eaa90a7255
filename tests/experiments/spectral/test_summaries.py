from experiments.spectral.summaries import format_table


def test_format_table_shows_mean_and_deviation_and_escapes_control_characters():
    entries = [
        {"class_name": "a\x1b", "rate": 0.2},
        {"class_name": "a\x1b", "rate": 0.6},
        {"class_name": "007", "rate": None},
    ]
    lines = format_table(entries, ["class_name"], {"rate": "fools"})
    assert [line.split() for line in lines[1:]] == [["a?", "0.40±0.28"], ["007", "-"]]
