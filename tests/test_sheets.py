import pytest

from crnlang.diagnostics import Source
from crnlang.tables import Sheet


@pytest.mark.parametrize("text", ['time,A\n"1,230",88.35\n"3,060",76.4\n', "time;A\n1.230;88,35\n3.060;76,4\n"])
def test_one_column_shows_the_decimal_mark_of_the_others(text):
    sheet = Sheet(Source("data.csv", text))
    assert (sheet.numbers(0).tolist(), sheet.numbers(1).tolist()) == ([1230, 3060], [88.35, 76.4])
