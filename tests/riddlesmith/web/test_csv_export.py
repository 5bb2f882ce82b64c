from riddlesmith.web.csv_export import format_csv


def test_format_csv_escapes_formulas_but_not_numbers():
    row = ["-1", "+0.5", "-1+2", "=A1", " @x"]
    assert format_csv([row]) == "\ufeff-1,+0.5,'-1+2,'=A1,' @x\r\n"
