import gc
import os

from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver

from riddlesmith.runtime.process_pool import process_pool

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "riddlesmith.settings")
process_pool.is_enabled = True
application = get_wsgi_application()
get_resolver().reverse_dict  # noqa: B018 (imports every view now, not during the first request)
# Otherwise each full collection scans the loaded modules, which stalls a request for 60 ms.
gc.freeze()
