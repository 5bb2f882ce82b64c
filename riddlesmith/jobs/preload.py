"""Start-up of the fork server, which imports once what every job process needs."""

import gc

import django
from django.urls import get_resolver

from riddlesmith.jobs.registry import get_job_kinds

django.setup()
get_job_kinds()
get_resolver().reverse_dict  # noqa: B018 (handlers reverse the URL of their result)
gc.freeze()  # Otherwise a collection in a job process would copy the pages that it shares.
