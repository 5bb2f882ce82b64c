import pytest


@pytest.fixture(scope="session")
def bert_path(tmp_path_factory):
    from tests.support.tiny_models import write_bert  # Only the tests that use it import torch.

    return write_bert(tmp_path_factory.mktemp("bert"))
