"""Conversations as people save them. Everything that reads one reads it here."""
