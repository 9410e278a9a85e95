"""A detector's scores, as JSON, text, a page and a model card."""
