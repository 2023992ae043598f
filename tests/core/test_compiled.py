"""The cache of compiled kernels."""

from python_subprocess import run_python


def test_corrupt_cache_is_rebuilt_and_unwritable_cache_warns(tmp_path):
    code = "print(ai.tl.pairwise(np.eye(3), metric='euclidean').iloc[0, 0])"
    assert run_python(code, NUMBA_CACHE_DIR=str(tmp_path)).stdout == "0.0\n"
    cache_files = list(tmp_path.rglob("*.nb?"))
    for path in cache_files:
        path.write_bytes(path.read_bytes()[:40])
    result = run_python(code, NUMBA_CACHE_DIR=str(tmp_path))
    assert (result.stdout, result.stderr) == ("0.0\n", "")
    for path in cache_files:
        path.unlink()
        path.mkdir()
    result = run_python(code, NUMBA_CACHE_DIR=str(tmp_path))
    assert result.stdout == "0.0\n"
    assert "NUMBA_CACHE_DIR" in result.stderr
