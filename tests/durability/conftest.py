import contextlib

import pytest

from tests.durability.jobs import lay_out, reset_to


@pytest.fixture(scope="package")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("template")
    with contextlib.chdir(folder):
        lay_out()
    return folder


@pytest.fixture
def laid_out(own_folder, template):
    reset_to(template)
