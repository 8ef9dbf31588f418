import pytest

from crnlang.diagnostics import CrnError, Source
from crnlang.files import read_source
from crnlang.tables import Sheet


@pytest.mark.parametrize("text", ['time,A\n"1,230",88.35\n"3,060",76.4\n', "time;A\n1.230;88,35\n3.060;76,4\n"])
def test_one_column_shows_the_decimal_mark_of_the_others(text):
    sheet = Sheet(Source("data.csv", text))
    assert (sheet.numbers(0).tolist(), sheet.numbers(1).tolist()) == ([1230, 3060], [88.35, 76.4])


def test_a_workbook_is_refused_with_what_to_do(tmp_path):
    (path := tmp_path / "Data.XLSX").write_bytes(b"PK\x03\x04\x14\x00\xb5\xff")
    with pytest.raises(CrnError, match=r"(?s)Data\.XLSX: error: a workbook.*save the sheet as CSV"):
        read_source(path)
