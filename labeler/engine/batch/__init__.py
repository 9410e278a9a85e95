"""Fills the journal through a provider's Batch API, so that the ordinary run finds every reply there."""
