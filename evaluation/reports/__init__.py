"""Tables and charts of a frozen release, as described in docs/report.md."""
