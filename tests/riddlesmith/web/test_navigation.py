from selectolax.lexbor import LexborHTMLParser


def list_groups(client):
    groups = LexborHTMLParser(client.get("/account/").text).css("header [role=group]")
    return {group.attributes["aria-label"]: [a.text() for a in group.css("a")] for group in groups}


def test_navigation_follows_workflow_and_role(lead, annotator, make_client):
    expected_titles = ["Data", "Annotate", "Release", "Evaluate", "Admin"]
    assert list(list_groups(make_client(lead))) == expected_titles
    assert list_groups(make_client(annotator)) == {
        "Data": ["Riddles"],
        "Annotate": ["Write", "Check"],
    }
