import threading

import pytest

from tests.judging.scripted_api import KEY, ScriptedApi
from tests.support import write


@pytest.fixture(autouse=True)
def one_worker(monkeypatch):
    """Starting a worker costs more than all its calls. `--concurrency` still gives several."""
    monkeypatch.setattr("gradetui.judging.workers._DEFAULT_WORKERS", 1)


@pytest.fixture
def api(own_folder, monkeypatch, tmp_path):
    """A scripted server that the SDK is pointed at, and judges/j.yaml to call it with."""
    server = ScriptedApi()
    threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    # Each client would read every trusted certificate, and this server speaks plain HTTP.
    monkeypatch.setattr("ssl.SSLContext.load_verify_locations", lambda *_, **__: None)
    for name in ("HOME", "XDG_CONFIG_HOME"):  # where the SDK looks for a saved login
        monkeypatch.setenv(name, str(tmp_path))
    write("judges/j.yaml", "name: j\nmodel: judge-1\n")
    yield server
    server.released.set()
    server.shutdown()
    server.server_close()
