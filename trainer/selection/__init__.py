"""Which rows are worth a label: a quick model on cached embeddings of the pool, and the choices made with it."""
