"""Ranks in a browser: Web Workers where the page may share memory, and otherwise turns in one interpreter."""
