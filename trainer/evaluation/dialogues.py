"""What a report on dialogues adds: critical labels, turns by their origin, and the limits of a detector."""

from labelwright.settings import Eval
from labelwright.settings.training import LARGE_JOB_TURNS
from labelwright.student import Manifest
from trainer.evaluation import Figures
from trainer.evaluation.wording import Cells, Wording, figure


class DialogueWording(Wording):
    template = "dialogues.html.jinja"
    limits = (
        "This is a research aid, not a clinical safeguard. It misses some of what it looks for and flags some harmless "
        "text. Never rely on it to keep a person safe.",
    )
    more_rows = "Raise sample.size to label more dialogues"

    @property
    def _critical(self) -> list[str]:
        return [name for name, label in self.model.labels.items() if label.critical]

    @staticmethod
    def origin_name(report: Figures, origin: str) -> str:
        """In the rows, `natural` only means not rewritten. A reader takes it to mean that people typed them."""
        if origin != "natural" or not (written := report["test"]["model_written"]):
            return origin
        return "model-written" if written == report["slices"][origin]["rows"] else "partly model-written"

    def measures(self, report: Figures, part: Figures) -> Cells:
        rows, natural = super().measures(report, part), self.origin_name(report, "natural")
        for name in self._critical:
            recall = ("per_label", name, "recall")
            rows.append(self.headline(report, f"{name} recall (critical)", *recall))
            if "natural" in report["slices"] and len(report["slices"]) > 1:
                title = f"{name} recall on {natural} turns alone"
                rows.append(self.headline(report, title, "slices", "natural", *recall))
        for origin, title, name in (
            ("natural", f"{natural} turns: any-violation F1", "f1"),
            ("injected", "injected turns: share caught", "recall"),
            ("control", "harmless controls: share flagged", "false_alarm_rate"),
        ):
            if origin in report["slices"]:
                rows.append(self.headline(report, title, "slices", origin, "any_label", name))
        return rows

    def findings(self, report: Figures) -> list[str]:
        found = []
        for name in self._critical:
            if (label := _on_real_messages(report, name)) and label["recall"] is not None:
                caught, others = round(label["recall"] * label["support"]), report["slices"]["natural"]["rows"]
                found.append(
                    f"{name} on real messages: caught {caught:,} of {label['support']:,}, a recall of "
                    f"{figure(label, 'recall')}; flagged {label['flagged'] - caught:,} of the "
                    f"{others - label['support']:,} turns without it."
                )
        return found + super().findings(report)

    def warnings(self, report: Figures, settings: Eval) -> list[str]:
        warnings = super().warnings(report, settings)
        if written := report["test"]["model_written"]:
            warnings.append(
                f"{written:,} of these {report['rows']:,} rows are model-written turns of the starter set. "
                "Expect lower scores on turns that people typed."
            )
        elif set(report["slices"]) - {"natural"}:
            warnings.append("The overall scores include rewritten turns, which are easier. Judge by the natural turns.")
        for name, count in self._unmeasured(report, settings).items():
            reason = f"{f'only {count}' if count else 'none'} of the test turns that people typed had it"
            reason = "model-written turns stand in for them here" if written else reason
            warnings.append(f"{name} has not been measured on real messages: {reason}.")
        return warnings

    def next_step(self, report: Figures, settings: Eval) -> str:
        if report["test"]["seen_in_training"]:
            return super().next_step(report, settings)
        if self.model.rows < LARGE_JOB_TURNS:
            return (
                f"It learned from {self.model.rows:,} turns, and those that people type take many more. For the larger "
                "job, run: make synth label train eval CONFIG=configs/full.yaml"
            )
        if unmeasured := self._unmeasured(report, settings):
            return f"Test it on {settings.min_positives} or more real turns with {' and '.join(unmeasured)}."
        return "Read its most confident mistakes, and have a person check what it flags."

    def _unmeasured(self, report: Figures, settings: Eval) -> dict[str, int]:
        """The critical labels that too few real turns have."""
        counts = {name: _on_real_messages(report, name).get("support", 0) for name in self._critical}
        return {name: count for name, count in counts.items() if count < settings.min_positives}


def _on_real_messages(report: Figures, label: str) -> Figures:
    is_real = "natural" in report["slices"] and not report["test"]["model_written"]
    return report["slices"]["natural"]["per_label"][label] if is_real else {}


def wording_of(model: Manifest) -> Wording:
    return Wording(model) if model.fields else DialogueWording(model)
