import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage
from hypothesis import given
from hypothesis import strategies as st

from riddlesmith.files import storage
from riddlesmith.files.storage import DatabaseStorage, delete_files, list_directory

pytestmark = pytest.mark.django_db
database_storage = DatabaseStorage()


@given(st.binary(max_size=40))
def test_database_storage_round_trips_content(content):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(storage, "CHUNK_BYTES", 8)
        name = database_storage.save("runs/1/saved", ContentFile(content))
    with database_storage.open(name) as file:
        assert file.read() == content


def test_database_storage_lists_directories_and_deletes_files():
    for name in ("runs/1/a", "runs/10/b", "runs/c"):
        database_storage.save(name, ContentFile(b"x"))
    assert database_storage.listdir("runs") == (["1", "10"], ["c"])
    assert database_storage.listdir("runs/1") == ([], ["a"])
    database_storage.delete("runs/1/a")
    assert not database_storage.exists("runs/1") and database_storage.exists("runs/10")
    with pytest.raises(FileNotFoundError):
        database_storage.open("runs/1/a")


@pytest.mark.parametrize("is_database", [True, False])
def test_delete_files_skips_kept_paths_and_missing_directory(is_database, tmp_path, monkeypatch):
    backend = database_storage if is_database else FileSystemStorage(tmp_path)
    monkeypatch.setattr(storage, "default_storage", backend)
    for name in ("runs/1/a", "runs/1/b"):
        backend.save(name, ContentFile(b"x"))
    delete_files("runs/1", keep={"runs/1/b"})
    delete_files("runs/2")
    assert (list_directory("runs/1"), list_directory("runs/2")) == (([], ["b"]), ([], []))
