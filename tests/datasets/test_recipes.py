"""The recipes of the public data sets."""

import numpy as np
import pytest
from geo_samples import build_dataset_soft, compress_record

import annimpute as ai


def test_colorectal_labels_downloaded_dataset(server):
    groups = ["colorectal cancer tumor"] * 17 + ["normal"] * 17
    server.responses["/geo/datasets/GDS4nnn/GDS4382/soft/GDS4382_full.soft.gz"] = compress_record(
        build_dataset_soft("GDS4382", groups)
    )
    assert ai.datasets.colorectal().obs["group"].tolist() == ["tumor"] * 17 + ["normal"] * 17


@pytest.fixture
def local_data(real_data, monkeypatch, list_cache):
    monkeypatch.setenv("ANNIMPUTE_DATA", str(real_data / "data"))


@pytest.mark.parametrize(
    ("name", "shape", "n_missing", "groups"),
    [
        (
            "spellman",
            (77, 6178),
            28_127,
            {"cln3": 2, "clb2": 2, "alpha": 18, "cdc15": 24, "cdc28": 17, "elu": 14},
        ),
        ("gasch", (173, 6152), 32_022, {"hs": 25}),
        ("breast", (24, 12_625), 0, {"sensitive": 11, "resistant": 13}),
        ("prostate", (102, 12_533), 0, {"normal": 50, "tumor": 52}),
        ("dlbcl", (77, 7070), 0, {"FL": 19, "DLBCL": 58}),
        ("wang-a", (18, 4304), 0, {"alpha": 18}),
        ("wang-e", (14, 4304), 0, {"elu": 14}),
        ("wang-g", (44, 2990), 0, {}),
        ("wang-c", (14, 757), 0, {"elu": 14}),
    ],
)
def test_recipe_has_expected_shape_and_groups(local_data, tmp_path, name, shape, n_missing, groups):
    adata = ai.datasets.load(name)
    assert (adata.shape, np.isnan(adata.X).sum()) == (shape, n_missing)
    assert groups.items() <= adata.obs["group"].value_counts().to_dict().items()
    adata.write_h5ad(tmp_path / "a.h5ad")


def test_spellman_has_times_and_cell_cycle_genes(local_data):
    adata = ai.datasets.spellman("alpha")
    assert adata.obs["time"].tolist() == list(range(0, 120, 7))
    assert adata.var["cell_cycle"].sum() == 800


def test_breast_keeps_geo_label_and_corrected_label(local_data):
    obs = ai.datasets.breast().obs
    assert obs[obs["group"] != obs["geo_group"]]["series"].to_dict() == {"GSM4913": "GSE349"}
