"""Django settings. docs/deployment.md lists the environment variables."""

import os
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
from django.conf import global_settings
from django.http.request import split_domain_port
from django.utils.csp import CSP
from tzlocal import get_localzone_name

from riddlesmith.paths import ensure_data_directory, load_secret_key
from riddlesmith.public_url import parse_public_url

# Set before NumPy loads. The matrices are small, and BLAS threads contend on a loaded host.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Set before huggingface_hub loads, which would send the user's token to any mirror.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
if os.environ.get("HF_ENDPOINT", "").rstrip("/") not in ("", "https://huggingface.co"):
    os.environ.setdefault("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")

DATA_DIRECTORY = ensure_data_directory()
SECRET_KEY = load_secret_key(DATA_DIRECTORY)
DEBUG = False

PUBLIC_URL = parse_public_url(os.environ.get("RIDDLESMITH_URL", ""))
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if PUBLIC_URL:
    ALLOWED_HOSTS.append(split_domain_port(urlsplit(PUBLIC_URL).netloc)[0])
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
if PUBLIC_URL.startswith("https:"):
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = LANGUAGE_COOKIE_SECURE = True
    SECURE_SSL_REDIRECT, SECURE_SSL_HOST = True, urlsplit(PUBLIC_URL).netloc
    SECURE_REDIRECT_EXEMPT = ["^healthz$"]  # A container's health check bypasses the proxy.
    # HSTS preload lists require a year, so this duration does not make the host eligible.
    SECURE_HSTS_SECONDS = 30 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

INSTALLED_APPS = [
    "django.contrib.auth",
    "riddlesmith",
    "riddlesmith.accounts",
    "riddlesmith.files",
    "riddlesmith.jobs",
    "riddles",
    "evaluation",
    "annotation",
    "crawler",
    "django.contrib.admin",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "axes",
    "django_htmx",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]
MIDDLEWARE = [
    "riddlesmith.web.proxy.ProxyMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.csp.ContentSecurityPolicyMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "riddlesmith.backups.middleware.lock_site_for_writes",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "riddlesmith.web.middleware.ErrorResponseMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "riddlesmith.web.middleware.FragmentCacheMiddleware",
    "riddlesmith.accounts.permissions.RoleMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "riddlesmith.urls"
WSGI_APPLICATION = "riddlesmith.wsgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["django.templatetags.i18n", "django.templatetags.static"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "riddlesmith.web.navigation.get_navigation_context",
                "riddles.current_collection.get_collection_context",
            ],
        },
    }
]
MEDIA_ROOT = DATA_DIRECTORY / "files"  # Checkpoints, with SQLite. No URL serves them.
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

DATABASES: dict[str, Any] = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": DATA_DIRECTORY / "riddlesmith.sqlite3",
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 60,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;",
        },
        "TEST": {"NAME": DATA_DIRECTORY / "test.sqlite3"},
    }
}
if os.environ.get("DATABASE_URL"):
    config = dj_database_url.config(conn_max_age=600, conn_health_checks=True)
    # Without timeouts, an unreachable database host blocks its clients for hours.
    timeouts = {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 60_000}
    # The default cost assumes spinning disks, and makes a paginated query scan the whole table.
    # With keepalives, the server releases the locks of a client whose host has failed.
    server = {
        "options": "-c random_page_cost=1.1 -c tcp_keepalives_idle=30 -c tcp_keepalives_interval=5"
    }
    DATABASES["default"] = config | {"OPTIONS": timeouts | server | (config.get("OPTIONS") or {})}
    STORAGES = global_settings.STORAGES | {
        "default": {"BACKEND": "riddlesmith.files.storage.DatabaseStorage"}
    }

REDIS_URL = os.environ.get("REDIS_URL")
# Workers send the messages for queued job rows themselves, so a broker need not outlive them.
CELERY_BROKER_URL = REDIS_URL or "memory://localhost"
CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any] = {"polling_interval": 0.05}
if REDIS_URL:
    CELERY_BROKER_TRANSPORT_OPTIONS = {
        # With emulation, one failed acknowledgement blocks the worker's only slot permanently.
        "ack_emulation": False,
        # By default, an unreachable host blocks the client indefinitely.
        "socket_connect_timeout": 10,
        "socket_timeout": 30,
    }
CELERY_TASK_DEFAULT_QUEUE = "default"
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_PUBLISH_RETRY = False  # An idle worker resends a job whose message was lost.
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_CHANNEL_ERROR_RETRY = True  # Redis returns errors while it is loading or full.
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
HEARTBEAT_TIMEOUT = timedelta(seconds=float(os.environ.get("RIDDLESMITH_HEARTBEAT_TIMEOUT", 30)))

AUTH_USER_MODEL = "accounts.User"
LOGIN_URL = LOGOUT_REDIRECT_URL = "accounts:login"
LOGIN_REDIRECT_URL = "annotation:home"
CSRF_FAILURE_VIEW = "riddlesmith.web.views.render_csrf_failure"
SESSION_ENGINE = "riddlesmith.accounts.sessions"
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "riddlesmith.accounts.sessions.ModelBackend",
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "NumericPassword")
]
# A lab shares one IP address, so a lockout applies to a (username, IP address) pair and expires.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 8
AXES_COOLOFF_TIME = timedelta(minutes=5)
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_LOCKOUT_TEMPLATE = "accounts/locked.html"
AXES_ENABLE_ADMIN = False
AXES_DISABLE_ACCESS_LOG = True
SECURE_CSP: dict[str, list[str]] = {
    "default-src": [CSP.SELF],
    "object-src": [CSP.NONE],
    "img-src": [CSP.SELF, "data:"],
    "font-src": ["data:"],  # the quiz's rare characters
    "base-uri": [CSP.NONE],
    "form-action": [CSP.SELF],
    "frame-ancestors": [CSP.NONE],
}

EMBEDDING_MODEL = os.environ.get("RIDDLESMITH_EMBEDDING_MODEL", "")

# The private networks that a crawl started from the web interface may connect to.
CRAWL_NETWORKS = os.environ.get("RIDDLESMITH_CRAWL_NETWORKS", "").replace(",", " ").split()
CRAWL_TIMEOUT_SECONDS = float(os.environ.get("RIDDLESMITH_CRAWL_TIMEOUT", 30))

MAX_UPLOAD_BYTES = 100 * 2**20
DATA_UPLOAD_MAX_MEMORY_SIZE = 20 * 2**20

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "riddlesmith.accounts.authentication.TokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["riddlesmith.accounts.authentication.IsReviewer"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["riddlesmith.web.api.JSONParser"],
    "DEFAULT_PAGINATION_CLASS": "riddlesmith.web.api.PageNumberPagination",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "riddlesmith.web.api.handle_exception",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Riddlesmith",
    "DESCRIPTION": "Score solvers on releases. Make a token on [your account page](/account/).",
    "VERSION": "1",
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_PERMISSIONS": REST_FRAMEWORK["DEFAULT_PERMISSION_CLASSES"],
    "ENUM_NAME_OVERRIDES": {"RiddleType": "riddles.models.RiddleType"},
    "COMPONENT_SPLIT_REQUEST": True,
}

LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("zh-hans", "简体中文")]
LANGUAGE_COOKIE_AGE = 365 * 24 * 3600
LOCALE_PATHS = [Path(__file__).parent / "locale"]
TIME_ZONE = get_localzone_name() or "UTC"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "redacting": {
            "class": "riddlesmith.log_formatters.RedactingFormatter",
            "format": "%(asctime)s %(levelname)s %(name)s: %(message)s",
        }
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "redacting"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"level": "WARNING"},
        "django.request": {"level": "ERROR"},
        "django.security.csrf": {"level": "ERROR"},
        "axes": {"level": "ERROR"},
    },
}
