"""Connections, locks, transactions and the schema: everything beneath the repositories."""
