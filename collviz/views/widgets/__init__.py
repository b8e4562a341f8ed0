"""Figures with sliders, and other notebook controls."""
