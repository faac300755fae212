"""Figures read from the checked tree, without torch."""
