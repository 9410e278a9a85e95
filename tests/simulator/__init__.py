"""An OpenAI-compatible provider for tests and benchmarks. It fills each reply's shape, and understands nothing."""

from tests.simulator.batches import BatchRules
from tests.simulator.limits import Limits
from tests.simulator.provider import Behaviour, Simulator
from tests.simulator.responses import Response

__all__ = ["BatchRules", "Behaviour", "Limits", "Response", "Simulator"]
