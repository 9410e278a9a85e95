"""Students in the service: training one from a job, and asking it."""
