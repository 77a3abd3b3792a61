"""The loop: ask, evaluate, record, tell."""
