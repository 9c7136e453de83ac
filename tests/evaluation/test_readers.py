import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats as scipy_stats
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

from uvea import UveaError, stats
from uvea.evaluation import as_text, evaluate_readers


@pytest.fixture
def wide():
    """Three people and a model on 80 cases, of which the hard ones are hard for all."""
    rng = np.random.default_rng(1)
    truth, hard = rng.random(80) < 0.5, rng.normal(size=80)
    skill = {"ana": 1.4, "ben": 0.8, "cho": 0.5, "model": 1.8}
    calls = {name: truth ^ (hard + rng.normal(size=80) > level) for name, level in skill.items()}
    return pd.DataFrame({"case": [f"c{n}" for n in range(80)], "truth": truth, **calls}).astype(
        dict.fromkeys(["truth", *skill], float)
    )


def long(wide):
    return wide.melt(["case", "truth"], var_name="reader", value_name="answer")


def panel(table, **options):
    return evaluate_readers(table, **options).questions["answer"].rounds["unaided"]


def test_the_turing_tests_published_p_values(data):
    published = pd.read_csv(data / "paper_tables/turing.csv")
    rows = [
        (each.reader, each.criterion, f"{source}{n}", source, n < getattr(each, f"{source}_yes"))
        for each in published.itertuples()
        for source in ("real", "synthetic")
        for n in range(each.images_each)
    ]
    found = evaluate_readers(pd.DataFrame(rows, columns=["reader", "question", "case", "source", "answer"]))
    for each in published.itertuples():
        reader = found.questions[each.criterion].rounds["unaided"].readers[str(each.reader)]
        assert round(reader.between_groups.p, 3) == each.p
        assert reader.groups["synthetic"].value == each.synthetic_yes / 50


def test_a_readers_accuracy_has_the_published_interval(data):
    for each in pd.read_csv(data / "paper_tables/diagnostic.csv").itertuples():
        pairs = np.repeat([[1, 1], [1, 0], [0, 1], [0, 0]], [each.tp, each.fn, each.fp, each.tn], axis=0)
        found = panel(pd.DataFrame(pairs, columns=["truth", "a"]), columns=["a"]).readers["a"].metrics
        for name in ("accuracy", "sensitivity", "specificity"):
            printed = [getattr(each, name + end) for end in ("", "_low", "_high")]
            assert [found[name].value, found[name].low, found[name].high] == pytest.approx(
                printed, abs=5.1e-4
            )


def test_figures_match_other_libraries_and_leave_the_model_out_of_the_people(wide):
    found, people = panel(long(wide)), ["ana", "ben", "cho"]
    right = wide[[*people, "model"]].eq(wide["truth"], axis=0)
    assert list(found.readers) == people
    assert found.metrics["accuracy"].value == pytest.approx(right[people].to_numpy().mean())
    assert found.metrics["kappa"].value == pytest.approx(fleiss_kappa(aggregate_raters(wide[people])[0]))
    assert len(found.pairs) == 6
    for pair in found.pairs:
        assert pair.metrics["kappa"].value == pytest.approx(
            cohen_kappa_score(*(wide[n] for n in pair.readers))
        )
    ben = found.readers["ben"]
    assert ben.metrics["minus_model"].p == pytest.approx(mcnemar(pd.crosstab(right.ben, right.model)).pvalue)
    counts = [right[name].value_counts() for name in ("ben", "model")]
    assert ben.against_model.p == pytest.approx(scipy_stats.chi2_contingency(counts, correction=False).pvalue)


def test_layout_row_order_and_spelling_change_nothing(wide):
    expected = panel(long(wide)).metrics
    assert panel(wide, columns=["ana", "ben", "cho", "model"]).metrics == expected
    shuffled = long(wide).sample(frac=1, random_state=0)
    shuffled["answer"] = shuffled["answer"].map({1: "Yes", 0: "no"})
    for name, estimate in panel(shuffled).metrics.items():
        assert vars(estimate) == pytest.approx(vars(expected[name]))


def test_missing_answers_are_counted_whether_blank_or_absent(wide):
    wide.loc[:9, "ana"] = np.nan
    for table in (long(wide), long(wide).dropna()):
        found = panel(table)
        ana, pair, right = found.readers["ana"], found.pairs[0], (wide.ana == wide.truth).sum()
        assert (ana.answered, ana.missing, pair.n, pair.missing) == (70, 10, 70, 10)
        assert ana.metrics["accuracy"].value == right / 70
        assert ana.metrics["accuracy_with_missing"].value == right / 80
        assert pair.metrics["kappa"].value == pytest.approx(cohen_kappa_score(wide.ana[10:], wide.ben[10:]))
        counted = cohen_kappa_score(wide.ana.fillna(9), wide.ben)
        assert pair.metrics["kappa_with_missing"].value == pytest.approx(counted)


def test_gain_and_time_are_paired_with_the_unaided_round_wherever_it_stands(wide):
    before = long(wide.drop(columns="model")).assign(round="unaided", seconds=np.linspace(4, 12, 240))
    after = before.assign(round="aided", answer=before["truth"], seconds=before["seconds"] / 2)
    found = evaluate_readers(pd.concat([after, before], ignore_index=True))
    gain, wrong = found.questions["answer"].gain["aided"], before["answer"] != before["truth"]
    assert gain.mean.value == pytest.approx(wrong.mean())
    assert gain.readers["ana"].p == pytest.approx(2 * 0.5 ** wrong[:80].sum())
    assert found.seconds["unaided"].mean.value == pytest.approx(8)
    assert found.seconds["aided"].change.mean.value == pytest.approx(-4)
    assert "aided minus unaided" in as_text(found)


def test_the_mean_of_readers_equals_the_two_way_analysis_of_variance():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(5, 1)) + rng.normal(size=40) + rng.normal(size=(5, 40))
    readers, cases = 40 * scores.mean(1).var(ddof=1), 5 * scores.mean(0).var(ddof=1)
    error = np.sum((scores - scores.mean(0) - scores.mean(1)[:, None] + scores.mean()) ** 2) / (4 * 39)
    square = readers + cases - error
    margin = scipy_stats.t.ppf(0.975, square**2 / (readers**2 / 4)) * np.sqrt(square / 200)
    assert stats.mean_of_readers(scores).high == pytest.approx(scores.mean() + margin)


def test_readers_who_score_alike_by_chance_do_not_narrow_the_interval():
    found = stats.mean_of_readers(1 - np.eye(3, 10))
    assert (found.value, found.low < 0.82) == (pytest.approx(0.9), True)


def test_the_mean_of_readers_covers_the_truth_with_gaps_and_two_eyes_a_patient():
    rng, patients, covered = np.random.default_rng(2), np.arange(80) // 2, 0
    truth = scipy_stats.norm.cdf(1 / np.sqrt(2.09))
    for _ in range(400):
        ease = 1 + 0.3 * rng.normal(size=(6, 1)) + rng.normal(size=40)[patients] + rng.normal(size=(6, 80))
        found = stats.mean_of_readers(
            np.where(rng.random((6, 80)) < 0.1, np.nan, ease > 0), patients=patients
        )
        covered += found.low <= truth <= found.high
    assert 0.92 <= covered / 400 <= 0.98


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,1,yes,yes\na,1,no,yes", "row 3 repeats"),
        ("a,1,yes,yes\nb,1,no,no", "row 3 gives its case a second truth"),
        ("a,1,open,1\na,2,closed,0", "share no label"),
        (",1,yes,yes", "row 2 names no reader"),
    ],
)
def test_a_table_that_would_mislead_is_refused(tmp_path, rows, message):
    (tmp_path / "t.csv").write_text(f"reader,case,answer,truth\n{rows}\n")
    with pytest.raises(UveaError, match=message):
        evaluate_readers(tmp_path / "t.csv")


@pytest.mark.parametrize("rows", ["a,1,,yes", "a,1,yes,\nb,1,yes,", "model,1,no,no", "a,1,2,2\nb,2,1,0"])
def test_next_to_no_data_gives_blanks_and_no_fault(command, rows):
    Path("t.csv").write_text(f"reader,case,answer,truth\n{rows}\n")
    status, out, _ = command("readers t.csv --json")
    assert status == 0
    assert all(
        each["kappa"]["value"] is None for each in json.loads(out)["questions"]["answer"]["rounds"].values()
    )
    assert command("readers t.csv")[0] == 0


def test_the_command_joins_labels_and_writes_a_report(command, wide):
    wide = wide.rename(columns={"case": "file", "ana": "<b>", "model": "ai"})
    wide.drop(columns="truth").to_csv("calls.csv", index=False)
    wide[["file", "truth"]][::-1].to_csv("labels.csv", index=False)
    status, out, _ = command(
        "readers calls.csv --columns <b>,ben,ai --model ai --labels labels.csv --json -o out"
    )
    assert status == 0
    assert (
        json.loads(out)["questions"]["answer"]["model"]["accuracy"]["value"] == (wide.ai == wide.truth).mean()
    )
    assert "&lt;b&gt; and ben" in Path("out/report.html").read_text()
    assert "rounds/unaided/readers/ben" in Path("out/figures.csv").read_text()
    assert Path("out/question_1.svg").is_file()
