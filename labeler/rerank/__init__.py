"""The `rerank` task: an LLM writes replies, and a detector chooses among them."""
