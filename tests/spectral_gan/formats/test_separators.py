import pytest

from offlabel_core.errors import InputError
from spectral_gan.formats import read_spectra


@pytest.mark.parametrize("row", ["1,234;2,000", "1.234;2.000", "1.234\t950", "1,5;2.5"])
def test_mark_that_may_group_thousands_is_refused(write_text, row):
    header = "400;500" if ";" in row else "400\t500"
    with pytest.raises(InputError, match="thousands or decimals"):
        read_spectra(write_text("a.csv", f"{header}\n{row}\n{row}\n"), table_header="yes")


@pytest.mark.parametrize("text", ["a,b\n1.125,2.500\n", "a;b\n1.125;2.5\n", "a;b\n1,125;2,5\n"])
def test_unambiguous_decimal_mark_is_read(write_text, text):
    assert read_spectra(write_text("a.csv", text)).values.tolist() == [[1.125, 2.5]]
