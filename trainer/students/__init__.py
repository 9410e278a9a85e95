"""The students. A new one is a class that meets `labelwright.student.Student`, and a line in `STUDENTS`."""

from pathlib import Path
from pkgutil import resolve_name

from labelwright.errors import InputError, LabelwrightError
from labelwright.settings import Train, load_settings
from labelwright.student import Manifest, Student
from trainer.model_folder import current, read_manifest

# By name: the rows that it learns from, and its class. The first for each kind of rows is the default.
STUDENTS = {
    "detector": ("turns", "trainer.students.detector.student:DialogueDetector"),
    "classifier": ("table", "trainer.students.classifier.student:Classifier"),
    "token_heads": ("table", "trainer.students.classifier.token_heads:TokenHeads"),
}
# The classifier reads none of these, so a config that changes one is asking for the student that does.
_TOKEN_HEADS_KEYS = (
    "encoder",
    "layout",
    "dropped_layers",
    "tuned_layers",
    "second_encoder",
    "second_dropped_layers",
    "second_tuned_layers",
)


def choose_student(recipe: Train, rows: str) -> str:
    """The name of the student that the `train` settings ask for."""
    wanted = recipe.student
    if (wanted, rows, recipe.table_encoders) == ("auto", "table", "auto"):
        default = load_settings(calls_model=False).train
        if any(getattr(recipe, key) != getattr(default, key) for key in _TOKEN_HEADS_KEYS):
            return "token_heads"
    suited = [name for name, (learns_from, _) in STUDENTS.items() if learns_from == rows]
    if wanted not in ("auto", *suited):
        raise InputError(f"train.student: '{wanted}' cannot learn from these rows. Choose auto, {', '.join(suited)}.")
    return suited[0] if wanted == "auto" else wanted


def student_class(manifest: Manifest) -> type[Student]:
    # The first folders name no student.
    name = manifest.student or ("token_heads" if manifest.fields else "detector")
    if name not in STUDENTS:
        raise InputError(f"this Labelwright has no student called '{name}'. Upgrade, or train again.")
    found: type[Student] = resolve_name(STUDENTS[name][1])
    return found


def load_student(folder: Path, *, exact: bool = False) -> Student:
    """Whichever the folder names."""
    manifest = read_manifest(folder)
    member = student_class(manifest)
    try:
        return member.load(manifest, current(folder), exact=exact)
    except (ImportError, LabelwrightError):
        raise
    except Exception as error:  # Tokenizers, safetensors and ONNX Runtime share no narrower type.
        problem = str(error).strip().partition("\n")[0][:200]
        raise InputError(
            f"{folder} is damaged or incomplete ({problem}). Copy it again, or delete it and train again."
        ) from error
