"""Where calculators run: in threads, in worker processes, or on a cluster."""
