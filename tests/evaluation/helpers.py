from evaluation.reports.builder import get_report
from evaluation.services.prediction_uploads import score_upload


def list_test_items(release):
    return list(release.items.filter(split="test").order_by("id"))


def upload_run(release, name, wrong_indices=(), riddle_type=None, offset=1):
    """Upload correct predictions, except that choices at `wrong_indices` shift by `offset`."""
    rows = [
        {
            "id": item.uid,
            "choice": item.choices[(item.label + offset * (index in wrong_indices)) % 5],
            "reasoning": f"因为 {name}",
        }
        for index, item in enumerate(list_test_items(release))
        if riddle_type in (None, item.type)
    ]
    return score_upload(release, name, rows, (), None)


def get_table_texts(release, name):
    return [[cell.text for cell in row] for row in get_report(release, None).tables[name].rows]
