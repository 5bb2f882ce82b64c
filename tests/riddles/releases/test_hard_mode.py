import pytest

from tests.support.actions import import_rows, make_release
from tests.support.samples import generate_rows

pytestmark = pytest.mark.django_db


def test_hard_release_is_deterministic_for_seed():
    for name in "ab":
        import_rows(generate_rows(150), collection=name)
    first, second = (make_release(collection=name, mode="hard") for name in "ab")
    assert first.hash == second.hash != make_release("plain", collection="a").hash
    assert all(len(set(item.choices)) == 5 for item in first.items.all())


@pytest.mark.parametrize("choice_count", [2, 3, 6])
def test_hard_release_has_requested_choice_count(choice_count):
    import_rows(generate_rows(100))
    release = make_release(mode="hard", choices=choice_count)
    assert [len(set(item.choices)) for item in release.items.all()] == [choice_count] * 100
