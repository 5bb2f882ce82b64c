"""The production settings with a temporary data directory, so that no developer data is touched."""

import atexit
import os
import tempfile
from urllib.parse import urlsplit

_home = tempfile.TemporaryDirectory(prefix="riddlesmith-tests-")
atexit.register(_home.cleanup)
os.environ["RIDDLESMITH_HOME"] = _home.name
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ.pop("RIDDLESMITH_URL", None)
worker_index = os.environ.get("PYTEST_XDIST_WORKER", "").removeprefix("gw")
if worker_index and (redis_url := os.environ.get("REDIS_URL")):
    os.environ["REDIS_URL"] = urlsplit(redis_url)._replace(path=f"/{worker_index}").geturl()

from riddlesmith.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
