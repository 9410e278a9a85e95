"""A detector at work on a file: `trainer predict` and `trainer triage`."""
