"""Timing and verifying collectives on real ranks."""
