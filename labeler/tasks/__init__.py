"""What to ask and how to check it. Knows no HTTP, and imports nothing here, so that `--help` can name the tasks."""

from typing import NamedTuple


class Kind(NamedTuple):
    """A built-in task. `task` is a `Task` that is made from a `Definition`, and `scorer` is a `Scorer`.

    Its defaults are configs/tasks/NAME.yaml and its prompts prompts/NAME/, or `DEFAULTS` and `PROMPTS` in its module.
    """

    task: str
    scorer: str | None = None
    # The service lets no caller set such a task up.
    reads_files: bool = False


KINDS = {
    "grammar": Kind("labeler.grammar.task:GrammarTask", "labeler.grammar.score:SCORER"),
    "conversation": Kind("labeler.conversation.task:ConversationTask"),
    "netconfig": Kind("labeler.netconfig.task:NetconfigTask", "labeler.netconfig.score:SCORER", reads_files=True),
    "rerank": Kind("labeler.rerank.task:RerankTask", reads_files=True),
}
SCORED = [name for name, kind in KINDS.items() if kind.scorer]
