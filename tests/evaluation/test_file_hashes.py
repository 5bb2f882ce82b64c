import hashlib
from unittest.mock import Mock

from evaluation.file_hashes import hash_file


def test_hash_file_rereads_only_changed_file(tmp_path, monkeypatch):
    monkeypatch.setattr(hashlib, "file_digest", file_digest := Mock(wraps=hashlib.file_digest))
    path = tmp_path / "model.bin"
    for content in (b"first", b"second"):
        path.write_bytes(content)
        assert hash_file(path) == hash_file(path) == hashlib.sha256(content).digest()
    assert file_digest.call_count == 2
