"""Language-model solvers. The web process imports only `settings`."""
