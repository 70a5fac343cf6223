"""The manual's examples run, and its table of spellings holds."""

import re
import runpy
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import windrow as wr

ROOT = Path(__file__).parents[3]
MANUAL = (ROOT / "docs/python.md").read_text()
TABLE = MANUAL.split("| pandas | Polars | windrow |")[1].split("\n\n")[0]
SPELLINGS = re.findall(r"^\| `(g\..*)` \| `(.*)` \| `(w\..*)` \|$", TABLE, re.MULTILINE)


def blocks(page, language):
    found = re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert found
    return found


@pytest.mark.parametrize("page", ["docs/python.md", "crates/python/README.md"])
def test_the_examples(page):
    exec("\n".join(blocks(page, "python")), {})  # noqa: S102


def test_the_guide_prints_what_it_shows(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks("docs/guide.md", "python")), {})  # noqa: S102
    assert capsys.readouterr().out == "".join(blocks("docs/guide.md", "text"))


def test_the_reference_is_made_from_todays_docstrings(capsys):
    runpy.run_path(str(ROOT / "crates/python/reference.py"), run_name="__main__")
    assert capsys.readouterr().out == (ROOT / "docs/python-reference.md").read_text()


@pytest.mark.parametrize(("in_pandas", "in_polars", "ours"), SPELLINGS)
def test_a_row_of_spellings(df, in_pandas, in_polars, ours):
    df = df.dropna().drop_duplicates("ts").sort_values(["g", "ts"])
    names = {"pd": pd, "pl": pl, "g": df.groupby("g"), "x": pl.col("x"), "w": wr.over("g")}
    got = wr.evaluate(df, eval(ours, names))
    assert_allclose(got, eval(in_pandas, names))
    assert_allclose(got, pl.DataFrame(df).select(eval(in_polars, names).over("g")).to_series())


def test_the_differences_from_polars():
    gaps = pl.Series([1.0, None, 3, None])
    assert gaps.ewm_mean(alpha=1).to_list() == [1, None, 3, None]
    assert wr.ewm(alpha=1).mean(gaps).to_list() == [1, 1, 3, 3]
    assert gaps.interpolate().to_list() == [1, 2, 3, None]
    assert wr.over().interpolate(gaps).to_list() == [1, 2, 3, 3]
    ties = pl.DataFrame({"t": pd.to_datetime([0, 0]).to_numpy(), "x": [1, 2]})
    assert ties["x"].rolling_sum_by(ties["t"], "1s").to_list() == [3, 3]
    assert wr.rolling("1s", on=ties["t"]).sum(ties["x"]).to_list() == [1, 3]


@pytest.mark.parametrize("shops", [1, 9])
def test_the_dask_example_gives_dasks_own_windows(shops):
    dd = pytest.importorskip("dask.dataframe")
    example = blocks("docs/clusters.md", "python")
    days = pd.RangeIndex(600)
    sales = pd.DataFrame({"shop": days * 7 % shops, "day": days, "sales": days * 31 % 97 / 4})
    names = {"sales": dd.from_pandas(sales.sample(frac=1, random_state=1), 4, sort=False)}
    exec(example[1], names)  # noqa: S102
    ours = names["result"].compute().sort_values("day")
    for shop in range(shops):
        in_order = dd.from_pandas(sales[sales["shop"] == shop], 2)
        theirs = in_order["sales"].rolling(7, min_periods=1).mean().compute()
        assert_allclose(ours[ours["shop"] == shop]["trend"], theirs)
