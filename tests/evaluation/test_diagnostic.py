import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.stats import chi2_contingency
from sklearn import metrics

from uvea import UveaError
from uvea.evaluation import as_text, evaluate_agreement, evaluate_diagnostic

GRADES = pd.DataFrame(
    {
        "glaucoma": ["no", "no", "yes", "yes", "yes", "no"],
        "expert": ["Low", "low", "medium", "high", "high", "medium"],
        "risk": ["low", "medium", "medium", "HIGH", "low", "medium"],
    }
)


def test_every_row_is_accounted_for(study):
    study.loc[:9, "p_glaucoma"] = np.nan
    study.loc[8:13, "glaucoma"] = None
    found = evaluate_diagnostic(study, "glaucoma", score="p_glaucoma").to_dict()
    assert [found[key] for key in ("rows", "without_truth", "unanswered", "n", "patients")] == [
        160,
        6,
        8,
        146,
        73,
    ]
    assert found["coverage"]["value"] == approx(146 / 154)
    truth, score = study.glaucoma[14:] == "Yes", study.p_glaucoma[14:]
    assert found["auc"]["value"] == approx(metrics.roc_auc_score(truth, score))
    assert found["confusion"]["counts"] == metrics.confusion_matrix(truth, score >= 0.5).tolist()


def test_a_patient_column_widens_the_interval_whatever_the_row_order(study):
    def auc(table, **options):
        return evaluate_diagnostic(table, "glaucoma", score="p_glaucoma", **options)["auc"]

    by_patient, by_eye = auc(study), auc(study, independent=True)
    assert by_patient.high - by_patient.low > 1.3 * (by_eye.high - by_eye.low)
    assert auc(study.sample(frac=1, random_state=0)).low == approx(by_patient.low)
    assert auc(study.rename(columns={"patient": "who"}), patient="who") == by_patient


def test_groups_are_evaluated_alone_and_compared(study):
    study.loc[:3, "site"] = ["SOUTH", "south", None, None]
    found = evaluate_diagnostic(study, "glaucoma", score="p_glaucoma", by="site", independent=True)
    assert {name: group.n for name, group in found.groups.items()} == {
        "North": 78,
        "SOUTH": 80,
        "(missing)": 2,
    }
    north = study[study.site == "North"]
    assert found.groups["North"]["auc"].value == approx(
        metrics.roc_auc_score(north.glaucoma == "Yes", north.p_glaucoma)
    )
    right = (study.p_glaucoma >= 0.5) == (study.glaucoma == "Yes")
    expected = chi2_contingency(pd.crosstab(study.site.str.lower(), right), correction=False)
    assert found.between_groups["accuracy"].p == approx(expected.pvalue)


def test_a_measurement_gets_a_cutoff_marked_as_its_own():
    table = pd.DataFrame({"closed": [1, 1, 1, 0, 0, 0], "tisa": [0.0, 0.01, 0.019, 0.02, 0.1, 0.2]})
    found = evaluate_diagnostic(table, "closed", score="tisa", lower_is_positive=True)
    assert (found["auc"].value, found["accuracy"].value, found["best_cutoff"].value) == (1, 1, 0.019)
    assert "tisa <= 0.019. This cut-off was chosen on the same data" in as_text(found)
    assert "brier" not in found.overall.metrics
    fixed = evaluate_diagnostic(table, "closed", score="tisa", lower_is_positive=True, threshold=0.01)
    assert fixed["sensitivity"].value == approx(2 / 3)
    assert "--lower-is-positive" in as_text(
        evaluate_diagnostic(pd.concat([table] * 3), "closed", score="tisa")
    )


def test_two_scores_are_compared_on_the_rows_that_both_answer(study):
    study.loc[:19, "vcdr"] = np.nan
    found = evaluate_diagnostic(study, "glaucoma", score="p_glaucoma", compare="vcdr")
    areas = [
        metrics.roc_auc_score(study.glaucoma[20:] == "Yes", study[name][20:])
        for name in ("p_glaucoma", "vcdr")
    ]
    assert found["auc_difference"].value == approx(areas[0] - areas[1])
    assert found["accuracy_difference"].value == approx(
        found["accuracy"].value - found["accuracy_other"].value
    )
    assert 0 < found["auc_difference"].p < 1


def test_grades_as_several_classes_as_two_and_as_agreement():
    found = evaluate_diagnostic(GRADES, "expert", prediction="risk")
    assert found.classes == ["low", "medium", "high"]
    assert found.overall.confusion.tolist() == [[1, 1, 0], [0, 2, 0], [1, 0, 1]]
    assert found.overall.parts["medium"]["ppv"].value == approx(2 / 3)

    found = evaluate_diagnostic(GRADES, "glaucoma", prediction="risk", positive=["medium", "high"])
    assert found.overall.confusion.tolist() == [[1, 2], [1, 2]]

    found = evaluate_agreement(GRADES, "expert", "risk", categories=["low", "medium", "high"])
    expected = metrics.cohen_kappa_score([0, 0, 1, 2, 2, 1], [0, 1, 1, 2, 0, 1], weights="linear")
    assert found["kappa_linear"].value == approx(expected)


def test_a_score_for_each_class():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.dirichlet([1, 1, 1], 50), columns=["p_a", "p_b", "p_c"])
    table["truth"] = rng.choice(["a", "b", "c"], 50)
    found = evaluate_diagnostic(table, "truth", score=["p_a", "p_b", "p_c"])
    assert found["auc"].value == approx(
        metrics.roc_auc_score(table.truth, table.iloc[:, :3], multi_class="ovr")
    )
    assert found["accuracy"].value == approx(np.mean(table.iloc[:, :3].idxmax(axis=1) == "p_" + table.truth))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--prediction or --score"),
        ({"prediction": "risk"}, "'low' in 'risk'.*--positive"),
        ({"prediction": "risk", "positive": "hihg"}, "no row is hihg.*high"),
        ({"prediction": "risk", "categories": ["no", "no"]}, "different"),
        ({"score": "risk"}, "Give a number"),
        ({"score": "risk", "specificity": 95}, "such as 0.95"),
    ],
)
def test_wrong_calls(options, message):
    with pytest.raises(UveaError, match=message):
        evaluate_diagnostic(GRADES, "glaucoma", **options)


def test_abstentions_are_no_answers():
    table = pd.DataFrame(
        {
            "t": ["glaucoma", "normal", "glaucoma", "normal", "normal", "ungradable"],
            "p": ["glaucoma", "normal", "Ungradable", "skipped", "failed", "normal"],
            "s": ["0.9", "0.1", "ungradable", "skipped", "failed", "0.2"],
        }
    )
    before = table.copy()
    for answer in ({"prediction": "p"}, {"score": "s"}):
        found = evaluate_diagnostic(table, "t", positive="glaucoma", **answer).to_dict()
        assert [found[key] for key in ("n", "unanswered", "without_truth")] == [2, 3, 1]
        assert (found["coverage"]["value"], found["sensitivity"]["value"]) == (0.4, 1)
    assert table.equals(before)


@pytest.mark.parametrize(
    "asked", [{"positive": "ungradable"}, {"positive": "ok"}, {"categories": ["ok", "ungradable"]}]
)
def test_ungradable_can_be_the_class_under_test(asked):
    table = pd.DataFrame({"t": ["ok", "ungradable", "ok"], "p": ["ok", "ungradable", "ungradable"]})
    assert evaluate_diagnostic(table, "t", prediction="p", **asked).overall.n == 3


def test_a_patient_s_letter_case_does_not_matter(study):
    study["patient"] = [f"{'pP'[at % 2]}{at // 2}" for at in range(160)]
    assert evaluate_diagnostic(study, "glaucoma", score="p_glaucoma").overall.patients == 80
