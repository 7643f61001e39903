import pytest

from anchors_widget._utils.formatting import format_cell


@pytest.mark.parametrize("feature", ["loan", "income_per_year", "yearly_fee", "years_of_pay", 3])
def test_every_amount_has_its_thousands_marked(feature):
    texts = [format_cell(feature, value) for value in (999, 1000, 2000.5, -2000, 10_075)]
    assert texts == ["999", "1,000", "2,000.5", "-2,000", "10,075"]


@pytest.mark.parametrize("feature", ["year", "birth_year", "YearBuilt", "YrSold", "vintage"])
def test_a_year_has_no_comma(feature):
    texts = [format_cell(feature, value) for value in (1990, 2005.0, 12_000, 1_500_000, "1,990")]
    assert texts == ["1990", "2005", "12,000", "1,500,000", "1,990"]
