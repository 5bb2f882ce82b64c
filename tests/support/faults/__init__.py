"""Fault injection: kill services and fill the disk of a site while simulated users work."""
