"""The loop from a raw table to a certified student, and that student in front of the LLM."""
