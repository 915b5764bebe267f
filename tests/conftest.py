import gc
import os
import signal

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl+C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
# With every library loaded, collecting garbage at the usual rate takes a tenth of the suite's time.
gc.set_threshold(50_000)

CLOUD_PREFIXES = ("ANTHROPIC_", "OPENAI_", "AZURE_", "AWS_", "GOOGLE_", "GCE_", "CLOUD_ML_")
BASE_URLS = (
    "ANTHROPIC_BASE_URL",
    "ANTHROPIC_BEDROCK_BASE_URL",
    "ANTHROPIC_VERTEX_BASE_URL",
    "AZURE_OPENAI_ENDPOINT",
    "OPENAI_BASE_URL",
)
LOGIN_FILES = (
    "ANTHROPIC_CONFIG_DIR",
    "AWS_CONFIG_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
    "BOTO_CONFIG",
    "CLOUDSDK_CONFIG",
    "GOOGLE_APPLICATION_CREDENTIALS",
)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Each test works in an empty folder, and no judge can reach past this machine."""
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith(CLOUD_PREFIXES) or name == "NO_COLOR":
            monkeypatch.delenv(name)
    for name in BASE_URLS:
        monkeypatch.setenv(name, "http://127.0.0.1:9")
    # The cloud SDKs would otherwise look for saved logins, and then ask a metadata address.
    for name in LOGIN_FILES:
        monkeypatch.setenv(name, str(tmp_path / "no-login"))
    for name in ("AWS_EC2_METADATA_DISABLED", "NO_GCE_CHECK"):
        monkeypatch.setenv(name, "true")
