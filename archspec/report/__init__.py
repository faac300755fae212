"""Reports on a checked network. None of them needs torch."""
