"""Checking a judge: the review page, its queues, and the figures from a random sample."""
