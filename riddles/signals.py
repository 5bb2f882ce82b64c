"""Signals for the apps that depend on this one. Each is sent inside the sender's transaction."""

from django.dispatch import Signal

riddles_imported = Signal()  # batch: the Import; collection: its Collection
release_built = Signal()  # release: the Release, a draft or frozen
