"""The images that a row names: files, which are checked and known by their content, and URLs, which are not fetched."""

import base64
import io
import math
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal
from unicodedata import normalize

from labeler.engine.images import Image, data_url, digest_of
from labeler.tasks.templates.template import RowError
from labelwright.files import parse_json
from labelwright.files.json_text import LONGEST_PYTHON_VALUE, parse_python
from labelwright.home import expand_home
from labelwright.schemas.common import Row

Detail = Literal["low", "high"]

MOST_BYTES = 20 * 10**6
# As Base64, that is under the 50 MB that OpenAI takes in a request.
MOST_PROMPT_BYTES = 36 * 10**6
MOST_IMAGES = 100
MOST_PIXELS = 80 * 10**6

_FORMATS = ("PNG", "JPEG", "WEBP", "GIF")
_URL = re.compile(r"https?://[^\s/]\S*", re.I)
_DATA = re.compile(r"data:[^,]*;base64,", re.I)
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]+://", re.I)
_BILLED_BY_TILE = re.compile(r"(?:^|[/.:])(gpt-4o-mini)|(?:^|[/.:])(?:gpt-4o|gpt-4\.1(?!-[mn])|gpt-5(?:$|-2)|o[13]\b)")
# What an image behind a URL is taken for: at a guess, and at worst, in tiles or in patches.
_USUAL_SIZE, _WORST_SIZES = (1024, 1024), ((768, 2048), (4096, 4096))


class Images:
    """A relative path is looked for in each of `folders`. With none, no file is opened."""

    def __init__(self, columns: Sequence[str], detail: Detail, model: str, folders: Sequence[Path]) -> None:
        self.columns, self._detail, self._model, self._folders = columns, detail, model, folders

    def of(self, row: Row) -> list[Image]:
        images: list[Image] = []
        for column in self.columns:
            if column not in row:
                raise RowError(f"`images` names '{column}', which the row lacks")
            for name in _names(row[column], column):
                try:
                    images.append(self._image(name))
                except RowError as error:
                    shown = name if len(name) <= 200 else f"{name[:40]}..."
                    raise RowError(f"the image in '{column}' {error} ({shown})") from None
                require_fit(images)
        if not images:
            raise RowError(f"there is no image in '{self.columns[0]}'")
        return images

    def _image(self, name: str) -> Image:
        if _URL.fullmatch(name := name.replace(" ", "%20") if _URL.match(name) else name):
            tokens = _tokens(self._model, self._detail, *_USUAL_SIZE)
            most = max(self._most_tokens(*size) for size in _WORST_SIZES)
            return Image(digest_of(f"URL {name}".encode()), name, None, 0, self._detail, tokens, most)
        if opening := _DATA.match(name):
            content, path = _decoded(name[opening.end() :]), None
        elif _SCHEME.match(name):
            raise RowError("has an address that is not http or https")
        else:
            content = _content(path := self._file(name))
        media_type, size = _identified(content)
        counts = len(content), self._detail, _tokens(self._model, self._detail, *size), self._most_tokens(*size)
        if path:
            return Image(digest_of(content), str(path), media_type, *counts)
        return Image(digest_of(content), data_url(media_type, content), None, *counts)

    def _file(self, name: str) -> Path:
        if not self._folders:
            raise RowError("is a path, and the service reads no file. Give an http, https or data: URL")
        try:
            # A Mac spells an accent or a Korean syllable in parts, and only a Mac finds one spelling by the other.
            spellings = dict.fromkeys([name, normalize("NFC", name), normalize("NFD", name)])
            places = ((folder / expand_home(each)).absolute() for each in spellings for folder in self._folders)
            return next(place for place in places if place.is_file())
        except (StopIteration, OSError, ValueError):
            raise RowError(f"is no file in {' or '.join(dict.fromkeys(map(str, self._folders)))}") from None

    def _most_tokens(self, width: int, height: int) -> int:
        """Other makers ignore `detail`. Some bill a flat count, and Qwen a token for each 28 pixels square."""
        likely = _tokens(self._model, self._detail, width, height)
        if _BILLED_BY_TILE.search(self._model):
            return likely
        if "gpt-" in self._model:
            return math.ceil(2.5 * likely)
        return max(likely, 3000, min(16384, math.ceil(width / 28) * math.ceil(height / 28)))


def require_fit(images: Sequence[Image]) -> None:
    if len(images) > MOST_IMAGES or sum(image.size for image in images) > MOST_PROMPT_BYTES:
        raise RowError(f"a prompt may have {MOST_IMAGES} images, of {MOST_PROMPT_BYTES // 10**6} MB in all. Give fewer")


def _names(cell: Any, column: str) -> list[str]:
    if isinstance(cell, str) and cell.lstrip().startswith("[") and cell.rstrip().endswith("]"):
        cell = _listed(cell)
    names = [name for name in (cell if isinstance(cell, list) else [cell]) if name is not None]
    if not all(isinstance(name, str) for name in names):
        raise RowError(f"'{column}' must hold an image's path or URL, or a list of them")
    return [name.strip() for name in names if name.strip()]


def _listed(cell: str) -> Any:
    """A table holds a list as JSON, or as pandas writes it."""
    try:
        return parse_json(cell)
    except ValueError:
        return (len(cell) <= LONGEST_PYTHON_VALUE and parse_python(cell.strip())) or cell


def _decoded(text: str) -> bytes:
    if len(text) > MOST_BYTES * 4 // 3 + 4:
        raise RowError(f"is over {MOST_BYTES // 10**6} MB. Scale it down")
    try:
        return base64.b64decode(text)
    except ValueError:
        raise RowError("is not valid Base64") from None


def _content(path: Path) -> bytes:
    try:
        if (size := path.stat().st_size) > MOST_BYTES:
            raise RowError(f"is over {MOST_BYTES // 10**6} MB. Scale it down")
        with path.open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise RowError(f"cannot be read: {error.strerror}") from None


def _identified(content: bytes) -> tuple[str, tuple[int, int]]:
    """Its media type and its size in pixels, by what it holds and never by its name. No pixel is decoded."""
    from PIL import Image as pillow

    too_large = RowError(f"has over {MOST_PIXELS // 10**6} million pixels. Scale it down")
    try:
        with warnings.catch_warnings(action="ignore"), pillow.open(io.BytesIO(content), formats=_FORMATS) as image:
            kind, size = str(image.format), image.size
            is_animated = kind == "GIF" and math.prod(size) <= MOST_PIXELS and getattr(image, "is_animated", False)
            image.verify()
    except pillow.DecompressionBombError:
        raise too_large from None
    except Exception:  # Each of its readers has errors of its own for a damaged file.
        raise RowError("is not a sound PNG, JPEG, WebP or GIF file") from None
    if math.prod(size) > MOST_PIXELS:
        raise too_large
    if is_animated:
        raise RowError("is an animation. Save one frame of it")
    return f"image/{kind.replace('MPO', 'JPEG').lower()}", size  # A phone's JPEG may hold further views.


def _tokens(model: str, detail: Detail, width: int, height: int) -> int:
    """By OpenAI's two rules: tiles of 512 pixels for older models, and patches of 32 for the rest."""
    longest = 512 if detail == "low" else 2048
    scale = min(1, longest / max(width, height))
    if by_tile := _BILLED_BY_TILE.search(model):
        base, per_tile = (2833, 5667) if by_tile[1] else (85, 170)
        scale = min(scale, 768 / min(width, height))
        return base + per_tile * _squares(width * scale, height * scale, 512) * (detail == "high")
    return math.ceil(1.2 * min(2500, _squares(width * scale, height * scale, 32)))


def _squares(width: float, height: float, side: int) -> int:
    return math.ceil(round(width) / side or 1) * math.ceil(round(height) / side or 1)
