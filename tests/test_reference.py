"""`verify` compares results with the reference, and `refresh_reference` replaces it."""

import pytest

from sparsesense.config.report import Tolerance
from sparsesense.errors import InputError
from sparsesense.pipeline.reference import refresh_reference
from sparsesense.pipeline.verification import find_differences
from sparsesense.report.studies.catalogue import Result

TABLE = "method,mae,note,n\na,100,,15\nb,,x,25\n"
CLAIMS = "id,measured,verdict\nH1,1,reproduced\nH8,,not checkable\n"
INTERPRETATIONS = "id,reading,verdict\nH1,first,reproduced\nH1,by area,inconclusive\n"
CATALOGUE = [Result(target="t", title="", caption="", assumptions=[], dataset=None, figure=True)]
TOLERANCE = Tolerance(
    relative=0.001,
    absolute=0,
    loose_methods=["boosted"],
    loose_standard_errors=0.5,
    loose_relative=0.02,
)


@pytest.fixture
def results(tmp_path):
    """A results directory, with an equal reference in it."""
    contents = {"tables/t.csv": TABLE, "claims.csv": CLAIMS, "readings.csv": INTERPRETATIONS}
    empty_files = "tables/t.md", "tables/extra.csv", "figures/t.png", "claims.md", "readings.md"
    for name in (*contents, *empty_files):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(contents.get(name, ""))
    refresh_reference(tmp_path, tmp_path / "reference", CATALOGUE)
    return tmp_path


def describe_differences(results, built_targets=("t",)):
    return "\n".join(find_differences(results, results / "reference", built_targets, TOLERANCE))


def compare_rows(results, header, expected_row, actual_row):
    (results / "reference/tables/t.csv").write_text(f"{header}\n{expected_row}\n")
    (results / "tables/t.csv").write_text(f"{header}\n{actual_row}\n")
    return describe_differences(results)


def test_verify_accepts_rounding_and_reworded_claims(results):
    (results / "tables/t.csv").write_text(TABLE.replace("100", "100.05"))
    (results / "claims.csv").write_text(CLAIMS.replace(",1,", ",2,"))
    assert describe_differences(results) == ""


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("tables/t.csv", "100", "100.2", "t: mae differs in 1 of 2 rows; row 1 has 100.2"),
        ("tables/t.csv", "100", "", "t: mae differs"),
        ("tables/t.csv", "100", "many", "t: mae differs"),
        ("tables/t.csv", "b,", "c,", "t: method differs in 1 of 2 rows; row 2 has c, but b"),
        ("tables/t.csv", "b,,x,25\n", "", "t: 1 rows, but 2"),
        ("tables/t.csv", "mae", "mse", "t: only one side has the columns mae, mse"),
        ("claims.csv", "reproduced", "inconclusive", "H1: inconclusive, but reproduced"),
        ("readings.csv", "inconclusive", "reproduced", "H1 by area: reproduced, but inconclusive"),
        ("claims.csv", "H1,1,reproduced\n", "", "H1: absent, but reproduced"),
    ],
)
def test_verify_names_difference(results, name, old, new, message):
    (results / name).write_text((results / name).read_text().replace(old, new))
    assert message in describe_differences(results)


def test_verify_rejects_claim_not_run_on_both_sides(results):
    for directory in (results, results / "reference"):
        (directory / "claims.csv").write_text(CLAIMS.replace("reproduced", "not run"))
    assert describe_differences(results) == "H1: not run"


def test_verify_ignores_table_from_earlier_run(results):
    assert describe_differences(results, ()) == "t: in the reference, but not built"


def test_verify_rejects_table_without_reference(results):
    assert describe_differences(results, ("t", "extra")) == "extra: built, but not in the reference"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("boosted,20.2,0.2,100", ""),
        ("boosted,20.5,0.01,100", "rmse differs"),
        ("boosted,20,0.01,101", "n differs"),
        ("kalman,20.01,0.02,100", ""),
        ("kalman,20.2,0.01,100", "rmse differs"),
        ("kalman,20,0.2,100", "difference differs"),
    ],
)
def test_verify_loosens_only_errors_of_loose_methods(results, row, message):
    expected_row = f"{row.partition(',')[0]},20,0.01,100"
    actual = compare_rows(results, "method,rmse,difference,n", expected_row, row)
    assert message in actual
    assert bool(actual) == bool(message)


@pytest.mark.parametrize(
    ("method", "standard_error", "mae", "is_accepted"),
    [
        ("boosted", 1.0, 10.4, True),
        ("boosted", 1.0, 10.6, False),
        ("boosted", 0.1, 10.04, True),
        ("boosted", 0.1, 10.1, False),
        ("kalman", 1.0, 10.1, False),
    ],
)
def test_verify_scales_loose_tolerance_with_standard_error(
    results, method, standard_error, mae, is_accepted
):
    interval = f"{10 - 1.96 * standard_error},{10 + 1.96 * standard_error}"
    rows = f"{method},10,{interval}", f"{method},{mae},{interval}"
    assert (compare_rows(results, "method,mae,ci_low,ci_high", *rows) == "") == is_accepted


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("Rivers,inconclusive,0.06,-1,1", ""),
        ("Harbour,reproduced,5,4,6\nRivers,inconclusive,0.01,-1,1", ""),
        ("Rivers,inconclusive,0.2,-1,1", "effect differs"),
        ("Rivers,reproduced,0.01,-1,1", "verdict differs"),
    ],
)
def test_verify_compares_effects_on_scale_of_error_and_skips_own_networks(results, rows, message):
    header = "network,verdict,effect,ci_low,ci_high"
    reference = results / "reference"
    (reference / "tables/replication.csv").write_text(f"{header}\nRivers,inconclusive,0.01,-1,1\n")
    (results / "tables/replication.csv").write_text(f"{header}\n{rows}\n")
    targets = ["t", "replication"]
    actual = "".join(find_differences(results, reference, targets, TOLERANCE, ["Harbour"]))
    assert message in actual
    assert bool(actual) == bool(message)


def test_refresh_rejects_network_not_run(results):
    (results / "tables/replication.csv").write_text("claim,network,verdict\nD1,Rivers,not run\n")
    (results / "tables/replication.md").touch()
    catalogue = [CATALOGUE[0].model_copy(update={"target": "replication", "figure": False})]
    with pytest.raises(InputError, match="D1 on Rivers not run"):
        refresh_reference(results, results / "reference", catalogue)


def test_refresh_keeps_only_catalogued_files(results):
    reference = results / "reference"
    (reference / "tables/retired.csv").touch()
    refresh_reference(results, reference, CATALOGUE)
    expected = {"claims.csv", "claims.md", "readings.csv", "readings.md", "t.csv", "t.md", "t.png"}
    assert {path.name for path in reference.rglob("*.*")} == expected


def test_refresh_rejects_claim_not_run(results):
    (results / "claims.csv").write_text(CLAIMS.replace("reproduced", "not run"))
    with pytest.raises(InputError, match="H1 not run"):
        refresh_reference(results, results / "reference", CATALOGUE)
    assert (results / "reference/claims.csv").read_text() == CLAIMS


def test_refresh_rejects_missing_figure(results):
    (results / "figures/t.png").unlink()
    with pytest.raises(InputError, match=r"lacks figures/t\.png"):
        refresh_reference(results, results / "reference", CATALOGUE)
    assert (results / "reference/figures/t.png").exists()
