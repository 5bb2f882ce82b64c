from riddles.services.flags import raise_flag
from tests.support.actions import get_riddle, import_rows, make_release, post_distractors
from tests.support.samples import FISH, FISH_OPTIONS, HORSE, HORSE_OPTIONS, generate_rows


def test_home_page_offers_each_role_its_next_step(
    annotator, annotator_client, reviewer_client, lead_client
):
    def get_next_steps():
        clients = (annotator_client, reviewer_client, lead_client)
        return [client.get("/").context["next_step"] for client in clients]

    import_rows([*generate_rows(20), FISH, HORSE])
    assert get_next_steps() == ["write", "write", "write"]
    post_distractors(annotator_client, FISH_OPTIONS)
    assert get_next_steps() == ["write", "approve", "write"]
    post_distractors(annotator_client, HORSE_OPTIONS)
    assert get_next_steps() == ["", "approve", "release"]
    assert "No work is waiting for you" in annotator_client.get("/").text
    assert "Draft a release" not in reviewer_client.get("/").text
    make_release(freeze=False)
    assert get_next_steps() == ["", "approve", "freeze"]
    raise_flag(get_riddle(FISH).pk, annotator, "unsuitable")
    assert get_next_steps() == ["", "review", "review"]
