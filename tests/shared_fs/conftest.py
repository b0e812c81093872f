import pytest

from shared_fs import faulty_fs


@pytest.fixture(scope="session")
def fs_program(tmp_path_factory):
    return faulty_fs.build(tmp_path_factory.mktemp("faulty_fs"))


@pytest.fixture
def fs(fs_program, in_scratch_folder):
    with faulty_fs.mounted(fs_program) as mounted:
        yield mounted
