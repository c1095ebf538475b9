"""Adapters for agent frameworks. Each needs its own extra, and uses only the public API."""
