from tests.judging.conftest import one_worker  # noqa: F401
