"""Published tables, reproduced to the printed digit."""

import csv
from decimal import ROUND_HALF_UP, Decimal

import numpy as np

from uvea import stats


def printed(number):
    return str(Decimal(repr(number)).quantize(Decimal("0.001"), ROUND_HALF_UP))


def rows(path):
    found = list(csv.DictReader(path.read_text().splitlines()))
    assert found
    return found


def test_diagnostic_table_of_the_acm_assessor_paper(data):
    for row in rows(data / "paper_tables/diagnostic.csv"):
        counts = [int(row[cell]) for cell in ("tp", "fn", "fp", "tn")]
        found = stats.binary_metrics(np.repeat([1, 1, 0, 0], counts), np.repeat([1, 0, 1, 0], counts))
        for name in ("accuracy", "sensitivity", "specificity", "ppv"):
            figure = found[name]
            expected = [row[name], row[f"{name}_low"], row[f"{name}_high"]]
            assert [printed(x) for x in (figure.value, figure.low, figure.high)] == expected
        assert [printed(found[name].value) for name in ("f1", "mcc")] == [row["f1"], row["mcc"]]


def test_chi_square_of_the_visual_turing_test(data):
    for row in rows(data / "paper_tables/turing.csv"):
        test = stats.chi_square(
            [int(row["synthetic_yes"]), int(row["real_yes"])], [int(row["images_each"])] * 2
        )
        assert printed(test.p) == row["p"]
