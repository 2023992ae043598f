"""Every front end runs the same plan."""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import annimpute as ai
from annimpute._core.steps import read_steps
from annimpute._differential.config import DesignConfig
from annimpute._inference import scale
from annimpute._pipeline.config import AnalysisConfig
from annimpute._pipeline.plan import resolve_plan, run_plan
from annimpute.cli import main

CHANGED_COUNT = 5


def simulate_plexes(groups="aaaaababbbbb"):
    """Two plexes of six samples, in which the first features have a true log2 change of 2."""
    rng, plex, group = np.random.default_rng(0), np.arange(12) // 6, np.array([*groups])
    values = rng.normal(np.linspace(18, 28, 300), 0.05, (12, 300)) + rng.normal(size=(2, 300))[plex]
    values[group == "b", :CHANGED_COUNT] += 2
    return AnnData(values, pd.DataFrame({"group": group, "plex": plex}, [f"s{index}" for index in range(12)]))


def get_changes(adata):
    return ai.get.ranked_genes(adata).set_index("gene")["log_fold_change"][adata.var_names].to_numpy()


def get_records(adata):
    return [json.loads(text) for text in adata.uns["analysis"]["records"]]


def run_command(command, adata, directory, flags):
    ai.write(adata, directory / "in.h5ad")
    alignment = ["--normalize", "shared", "--normalize-batch", "plex"]
    return main([command, str(directory / "in.h5ad"), *alignment, *map(str, flags)])


def test_analyze_and_rank_agree_on_uneven_plexes(tmp_path):
    analyzed = ai.analyze(simulate_plexes(), None)
    assert run_command("rank", simulate_plexes(), tmp_path, ["-o", tmp_path / "out.h5ad"]) == 0
    ranked = ai.read(tmp_path / "out.h5ad")
    np.testing.assert_allclose(get_changes(ranked)[:CHANGED_COUNT], 2, atol=0.15)
    np.testing.assert_array_equal(get_changes(ranked), get_changes(analyzed))
    np.testing.assert_array_equal(ranked.X, analyzed.X)


def test_rank_test_is_aligned_without_labels_or_rejected(tmp_path, capsys):
    balanced = simulate_plexes("ab" * 6)
    analyzed = ai.analyze(balanced, None, method="wilcoxon")
    np.testing.assert_array_equal(analyzed.X, ai.pp.normalize(balanced, batch="plex", copy=True).X)
    np.testing.assert_allclose(get_changes(analyzed)[:CHANGED_COUNT], 2, atol=0.15)
    assert run_command("rank", simulate_plexes(), tmp_path, ["--method", "wilcoxon"]) == 1
    assert "Use --method auto." in capsys.readouterr().err
    flags = ["--method", "auto", "-o", tmp_path / "out.h5ad"]
    assert run_command("rank", simulate_plexes(), tmp_path, flags) == 0
    np.testing.assert_allclose(get_changes(ai.read(tmp_path / "out.h5ad"))[:CHANGED_COUNT], 2, atol=0.15)


def test_rank_test_is_rejected_if_one_of_many_groups_is_uneven():
    groups = [*"abc" * 12, *"xxxx"]
    obs = pd.DataFrame({"group": groups, "plex": [*np.arange(36) // 9, 0, 0, 0, 0]}).rename(str)
    adata = AnnData(np.random.default_rng(0).normal(20, 1, (40, 50)), obs)
    with pytest.raises(ValueError, match="spread unevenly over 'plex'"):
        ai.analyze(adata, None, method="wilcoxon", reference="a")


def test_rank_test_is_rejected_if_batches_are_not_aligned():
    adata = simulate_plexes("ab" * 6)
    adata.X = 1 / (1 + 2 ** (23 - adata.X))
    with pytest.raises(ValueError, match="cannot take batch"):
        ai.analyze(adata, None, method="wilcoxon")


@pytest.mark.parametrize("groupby", ["group", "dose"])
def test_aligned_batch_is_a_term_beside_another_batch(tmp_path, groupby):
    adata = simulate_plexes()
    adata.obs["day"] = [*"xy" * 6]
    adata.obs["dose"] = np.where(adata.obs["group"] == "b", 1.0, 0.0) + np.arange(12) / 1000
    assert (
        run_command("rank", adata, tmp_path, ["-g", groupby, "--batch", "day", "-o", tmp_path / "out.h5ad"])
        == 0
    )
    ranked = ai.read(tmp_path / "out.h5ad")
    np.testing.assert_allclose(get_changes(ranked)[:CHANGED_COUNT], 2, atol=0.15)
    assert ranked.uns["rank_genes"]["params"]["comparison"].endswith("adjusted for plex, day")


def test_formula_may_name_the_aligned_batch():
    adata = simulate_plexes()
    adata.obs["plex"] = adata.obs["plex"].map({0: "first", 1: "second"})
    table = ai.get.ranked_genes(ai.analyze(adata, None, groupby="~ group + plex"), group="group[b]")
    changes = table.set_index("gene")["log_fold_change"]
    np.testing.assert_allclose(changes[adata.var_names[:CHANGED_COUNT]], 2, atol=0.15)


def test_reference_channel_mask_refers_to_the_input_samples():
    adata = simulate_plexes("ab" * 6)
    adata.obs.loc["s1", "group"] = None
    analyzed = ai.analyze(adata, None, reference_channels=[index % 6 == 0 for index in range(12)])
    assert set(adata.obs_names) - set(analyzed.obs_names) == {"s0", "s1", "s6"}


def test_replicates_are_aggregated_across_plexes(tmp_path):
    adata = simulate_plexes("ab" * 6)
    adata.obs["subject"] = [*"uvwxyz" * 2]
    assert (
        run_command("rank", adata, tmp_path, ["--aggregate-samples", "subject", "-o", tmp_path / "out.h5ad"])
        == 0
    )
    ranked = ai.read(tmp_path / "out.h5ad")
    assert ranked.n_obs == 6
    np.testing.assert_allclose(get_changes(ranked)[:CHANGED_COUNT], 2, atol=0.15)


def test_plexes_of_one_group_need_reference_channels_whatever_their_label(tmp_path, capsys):
    adata = simulate_plexes("paaaaapbbbbb")
    flags = ["--normalize-reference", "s0", "s6", "--reference", "a", "-o", tmp_path / "out.h5ad"]
    assert run_command("rank", adata, tmp_path, flags) == 0
    assert "adjusted" not in ai.read(tmp_path / "out.h5ad").uns["rank_genes"]["params"]["comparison"]
    assert run_command("rank", simulate_plexes("aaaaaabbbbbb"), tmp_path, []) == 1
    assert "Name their reference channels" in capsys.readouterr().err


def test_panel_command_aligns_plexes_without_the_labels(tmp_path, capsys):
    assert run_command("panel", simulate_plexes(), tmp_path, ["--folds", 2, "--repeats", 1]) == 0
    assert "aligned by their means" in capsys.readouterr().out


@pytest.mark.parametrize("options", [{"log2": False}, {"log2": False, "method": "wilcoxon"}, {}])
def test_raw_intensities_keep_a_true_scale_record(options):
    adata = simulate_plexes("ab" * 6)
    adata.X = 2**adata.X
    analyzed = ai.analyze(adata, None, **options)
    assert analyzed.uns["value_scale"]["X"]["kind"] == ("raw" if options else "log")
    np.testing.assert_allclose(get_changes(analyzed)[:CHANGED_COUNT], 2, atol=0.15)


def test_logged_overrides_the_inferred_scale():
    adata = simulate_plexes("ab" * 6)
    adata.X += 100  # As large as raw intensities.
    np.testing.assert_allclose(
        get_changes(ai.analyze(adata, None, logged=True))[:CHANGED_COUNT], 2, atol=0.15
    )
    assert abs(get_changes(ai.analyze(adata, None))).max() < 0.1


def test_zeros_are_missing_among_values_that_are_declared_unlogged():
    adata = simulate_plexes("ab" * 6)
    adata.X = adata.X - 17
    adata.X[0, :10] = 0
    assert ai.analyze(adata, None, logged=False, imputer="none").to_df().isna().sum().sum() == 10


def test_count_like_intensities_are_tested_once_declared(tmp_path):
    adata = simulate_plexes("ab" * 6)
    adata.X = np.random.default_rng(0).poisson(np.geomspace(0.3, 1000, 300), adata.shape).astype(float)
    options = {"log2": False, "zeros_are_gaps": False, "normalize": "none"}
    with pytest.raises(ValueError, match="set logged=False"):
        ai.analyze(adata, None, **options)
    assert "rank_genes" in ai.analyze(adata, None, **options, logged=False).uns
    assert run_command("rank", adata, tmp_path, ["--log2-if-needed", "--log2-floor", 1]) == 0


@pytest.mark.filterwarnings("ignore::annimpute.ExclusionWarning")
def test_concurrent_analyses_record_their_own_exclusions():
    def run_analysis(excluded_count):
        adata = simulate_plexes("ab" * 6)
        adata.obs["age"] = [np.nan] * excluded_count + [*np.sqrt(np.arange(12 - excluded_count))]
        return ai.analyze(adata, None, covariates="age")

    with ThreadPoolExecutor(4) as executor:
        results = list(executor.map(run_analysis, [0, 2] * 4))
    assert [len(adata.uns["analysis"].get("warnings", [])) for adata in results] == [0, 1] * 4
    (record,) = [record for record in get_records(results[1]) if record["name"] == "groups"]
    assert record["outcome"]["sizes"] == {"a": 5, "b": 5}


def test_analyze_without_a_directory_writes_nothing_and_gives_the_same_result(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    in_memory = ai.analyze("example", None)
    assert not list(tmp_path.iterdir())
    on_disk = ai.analyze("example", "results")
    np.testing.assert_array_equal(in_memory.X, on_disk.X)
    assert get_records(in_memory) == get_records(on_disk) == get_records(ai.read("results/data.h5ad"))


def test_analyze_infers_the_scale_once_and_records_its_inferences(tmp_path, monkeypatch):
    calls, infer_kind = [], scale._infer_kind
    monkeypatch.setattr(scale, "_infer_kind", lambda *arguments: calls.append(1) or infer_kind(*arguments))
    adata = ai.datasets.example(n_samples=6, n_genes=200)
    adata.X = 2**adata.X
    analyzed = ai.analyze(adata, None)
    assert len(calls) == 1
    inferred = {record["name"]: record["inferred"] for record in get_records(analyzed)}
    assert (inferred["scale"], inferred["groups"]) == ({"kind": "raw"}, {"reference": "control"})


def test_resolving_changes_nothing_and_rejects_a_design_before_any_step():
    adata = simulate_plexes()
    adata.X = 2**adata.X
    config = AnalysisConfig(log2=None, normalize="quantile", design=DesignConfig("group"))
    plan = resolve_plan(adata, config)
    assert not adata.uns
    assert adata.X.min() > 1000
    with pytest.raises(ValueError, match="not a class"):
        resolve_plan(adata, AnalysisConfig(log2=True, design=DesignConfig("group", reference="c")))
    steps = read_steps(run_plan(adata, plan)[0])
    assert [(step.name, len(step.citations)) for step in steps] == [("log2", 0), ("normalize", 1)]


@pytest.mark.parametrize("name", ["olink.csv", "plain.csv"])
def test_only_a_format_that_declares_it_skips_normalization(tmp_path, name):
    adata = simulate_plexes("ab" * 6)
    table = (adata.to_df() + np.arange(12)[:, None]).rename_axis(index="SampleID", columns="OlinkID")
    table.stack().rename("NPX").to_csv(tmp_path / "olink.csv")
    table.T.add_prefix("P", axis=0).rename_axis("protein").to_csv(tmp_path / "plain.csv")
    adata.obs[["group"]].to_csv(tmp_path / "sheet.csv")
    records = get_records(ai.analyze(tmp_path / name, None, sample_sheet=tmp_path / "sheet.csv"))
    (record,) = [record for record in records if record["option"] == "normalize"]
    assert record["inferred"] == ({"reason": "declared_normalized"} if name == "olink.csv" else {})


def test_saved_analysis_takes_further_steps_in_a_new_process(tmp_path):
    adata = simulate_plexes("ab" * 6)
    adata.obs.loc["s0", "group"] = None
    ai.write(ai.analyze(adata, None), tmp_path / "data.h5ad")
    code = "import annimpute as ai; print(*ai.pp.center(ai.read('data.h5ad'), copy=True).uns['preparation']['steps'])"
    process = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert re.search(r"without a group were excluded \(1\).*mean centring", process.stdout), process.stderr
