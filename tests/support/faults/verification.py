"""Comparison of the acknowledged writes with the rows in a backup."""

import json
import sqlite3
import zipfile
from collections import Counter
from contextlib import closing
from typing import Any

from tests.support.faults.deployment import Deployment
from tests.support.faults.users import WriteLog

# The result's counters that must be zero.
VIOLATION_KEYS = ("lost", "doubled", "half_done", "secrets_in_logs")
# Each query counts rows that one write or one job created more than once.
_DUPLICATE_QUERIES = (
    "SELECT COUNT(*) - COUNT(DISTINCT token) FROM annotation_submission",
    "SELECT COUNT(*) - COUNT(DISTINCT question) FROM riddles_riddle",
    """SELECT (SELECT COUNT(*) FROM riddles_change WHERE action = 'write')
       - (SELECT COUNT(*) FROM annotation_submission)""",
    """SELECT COUNT(*) - COUNT(DISTINCT experiment_id || cell || seed) FROM evaluation_run
       WHERE experiment_id IS NOT NULL""",
)
# Each query counts runs or releases that were only partially written.
_PARTIAL_WRITE_QUERIES = (
    """SELECT COUNT(*) FROM evaluation_run r JOIN jobs_job j ON j.id = r.job_id
       WHERE j.state = 'done' AND (SELECT COUNT(*) FROM evaluation_prediction WHERE run_id = r.id)
       != (SELECT COUNT(*) FROM riddles_item WHERE release_id = r.release_id AND split = 'test')""",
    """SELECT COUNT(*) FROM riddles_release r
       WHERE (SELECT COUNT(*) FROM riddles_item WHERE release_id = r.id)
       != (SELECT TOTAL(value) FROM json_tree(r.counts) WHERE type = 'integer')""",
)


def verify_writes(deployment: Deployment, write_log: WriteLog) -> dict[str, Any]:
    """Back up the site, and return counts of its writes, jobs and `VIOLATION_KEYS`."""
    deployment.run_command("backup", backup_path := deployment.directory / "after.zip")
    with zipfile.ZipFile(backup_path) as backup:
        database_path = backup.extract("rows.sqlite3", deployment.directory)
    logs = deployment.read_logs()
    with closing(sqlite3.connect(database_path)) as database:
        jobs = database.execute("SELECT state, error, attempt FROM jobs_job").fetchall()
        return {
            "acknowledged": {
                "sets": len(write_log.submissions),
                "answers": len(write_log.answers),
                "imports": len(write_log.imports),
                "crawls": len(write_log.crawls),
                "releases": len(write_log.releases),
                "requests": len(write_log.api_paths),
            },
            "unanswered_requests": dict(write_log.failure_counts),
            "lost": _count_lost_writes(database, write_log),
            "doubled": _count_duplicate_writes(database, write_log),
            "half_done": _sum_counts(database, *_PARTIAL_WRITE_QUERIES),
            "jobs": dict(Counter(state for state, _error, _attempt in jobs)),
            "jobs_taken_up_again": sum(attempt > 1 for _state, _error, attempt in jobs),
            "reasons": dict(Counter(error for state, error, _attempt in jobs if state == "failed")),
            "secrets_in_logs": sum(secret in logs for secret in deployment.secrets),
        }


def _sum_counts(database: sqlite3.Connection, *queries: str) -> int:
    return sum(abs(database.execute(query).fetchone()[0]) for query in queries)


def _count_duplicate_writes(database: sqlite3.Connection, write_log: WriteLog) -> int:
    api_resource_count = _sum_counts(
        database,
        "SELECT COUNT(*) FROM evaluation_experiment",
        "SELECT COUNT(*) FROM evaluation_run WHERE experiment_id IS NULL AND panel_id IS NULL",
    )
    upload_query = "SELECT COUNT(*) FROM riddles_import WHERE title = 'pasted.txt'"
    return (
        _sum_counts(database, *_DUPLICATE_QUERIES)
        + max(0, api_resource_count - len(write_log.api_paths))
        + max(0, _sum_counts(database, upload_query) - write_log.upload_count)
    )


def _count_lost_writes(database: sqlite3.Connection, write_log: WriteLog) -> int:
    """Count acknowledged writes that are neither stored nor retryable through a failed job."""

    def select_values(query: str) -> set[Any]:
        return {value for (value,) in database.execute(query)}

    submissions = {
        token: (riddle_id, [distractor["text"] for distractor in json.loads(distractors)])
        for token, riddle_id, distractors in database.execute(
            """SELECT token, r.id, distractors FROM annotation_submission s
               JOIN riddles_riddle r ON r.id = s.riddle_id"""
        )
    }
    answers = {
        (f"/quiz/{secret}/", question): json.loads(choices)[choice]
        for secret, question, choices, choice in database.execute(
            """SELECT secret, question, choices, choice FROM annotation_answer a
               JOIN annotation_sitting s ON s.id = sitting_id
               JOIN riddles_item i ON i.id = item_id"""
        )
    }
    api_paths = select_values(
        """SELECT '/api/jobs/' || id || '/' FROM evaluation_run
           UNION SELECT '/api/experiments/' || id || '/' FROM evaluation_experiment"""
    )
    stored_questions = select_values("SELECT question FROM riddles_riddle")
    retryable_import_job_ids = select_values(
        """SELECT j.id FROM jobs_job j JOIN riddles_upload u
           ON u.batch_id = json_extract(j.arguments, '$.batch') WHERE state = 'failed'"""
    )
    retryable_crawl_ids = select_values(
        "SELECT c.id FROM crawler_crawl c JOIN jobs_job j ON j.id = job_id WHERE state = 'failed'"
    )
    release_names = select_values("SELECT name FROM riddles_release")
    frozen_or_retryable_names = select_values(
        """SELECT name FROM riddles_release WHERE state = 'frozen' OR EXISTS (SELECT 1
           FROM jobs_job j WHERE kind = 'freeze' AND j.state = 'failed' AND title = name)"""
    )

    def count_lost_batches(batches: dict[int, list[str]], retryable_ids: set[int]) -> int:
        batch_ids = batches.keys() - retryable_ids
        return sum(not stored_questions.issuperset(batches[batch_id]) for batch_id in batch_ids)

    return (
        sum(submissions.get(token) != expected for token, expected in write_log.submissions.items())
        + sum(answers.get(key) != expected for key, expected in write_log.answers.items())
        + len(set(write_log.api_paths) - api_paths)
        + count_lost_batches(write_log.imports, retryable_import_job_ids)
        + count_lost_batches(write_log.crawls, retryable_crawl_ids)
        + sum(
            name not in (frozen_or_retryable_names if is_frozen else release_names)
            for name, is_frozen in write_log.releases.items()
        )
    )
