"""Pydantic models of every record and reply. The files' fields are public, but these classes are not."""
