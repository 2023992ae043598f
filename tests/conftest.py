import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The directory that contains `data`, `formats` and `panel`. Its files are not part of the project."""
    directory = os.environ.get("ANNIMPUTE_TEST_DATA")
    if not directory or not Path(directory).is_dir():
        pytest.skip("set ANNIMPUTE_TEST_DATA to a directory of real data to run this test")
    return Path(directory).resolve()


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """A Dask cluster of two worker processes, on loopback."""
    import distributed

    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client
