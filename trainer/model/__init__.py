"""The detector and its parts: all that prediction needs."""
