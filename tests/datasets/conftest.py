"""An empty cache for every test, and a loopback server in place of NCBI."""

import threading
from http.server import ThreadingHTTPServer

import pytest
from geo_server import ScriptedHandler

from annimpute.datasets import _download


@pytest.fixture(autouse=True)
def list_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ANNIMPUTE_OFFLINE", "1")
    monkeypatch.setenv("ANNIMPUTE_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("ANNIMPUTE_DATA", raising=False)
    monkeypatch.delenv("ANNIMPUTE_GEO_URL", raising=False)
    monkeypatch.chdir(tmp_path)
    return lambda: sorted(path.name for path in tmp_path.glob("cache/*"))


@pytest.fixture
def server(monkeypatch, list_cache):
    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedHandler) as server:
        server.responses = {}
        server.requests = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.retry_after = None
        monkeypatch.setenv("ANNIMPUTE_GEO_URL", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("ANNIMPUTE_OFFLINE")
        monkeypatch.setattr(_download, "BACKOFF_SECONDS", 0)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
