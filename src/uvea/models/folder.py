"""A model is a folder: `card.json` beside one or more ONNX networks."""

import hashlib
import json
import os
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uvea.errors import UveaError

if TYPE_CHECKING:
    import numpy as np

FORMAT = 1
CARD_FILE = "card.json"
BUNDLED = Path(__file__).parent / "bundled"
# What inference reads from each task's card.
_SETTINGS = {
    "modality": {"size_px"},
    "quality": {"size_px", "temperature"},
    "disc": {"size_px", "view_dd", "locate_px", "vcdr_sd_scale"},
    "glaucoma": {"size_px", "view_dd", "vcdr_weight", "slope", "intercept", "low_below", "high_from"},
    "vessels": {"size_px"},
    "translation": {"size_px", "takes", "gives"},
    "synthesis": {"size_px", "modality", "column", "classes", "anatomy", "spacing_mm", "copy_from"},
    "anterior": {"size_px"},
    "closure": {"size_px"},
    "mechanisms": {"medians"},
}


@dataclass(frozen=True, kw_only=True)
class Card:
    task: str
    method: str
    version: str
    description: str
    networks: dict[str, str]  # name of each ONNX file, without the ending, and its SHA-256
    settings: dict[str, Any]  # what inference needs: sizes, calibration, thresholds
    arrays: dict[str, str] = field(default_factory=dict)  # likewise each NumPy file, if it has any
    training: dict[str, Any] = field(default_factory=dict)
    figures: dict[str, Any] = field(default_factory=dict)
    limits: list[str] = field(default_factory=list)
    format: int = FORMAT

    @property
    def stages(self) -> list[dict[str, Any]]:
        """Each run that made it, the last first."""
        stages = [self.training] if self.training else []
        while stages and "from" in stages[-1]:
            stages.append(stages[-1]["from"])
        return stages

    def write(self, folder: Path) -> None:
        (folder / CARD_FILE).write_text(json.dumps(asdict(self), indent=2) + "\n", encoding="utf-8")


def sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


class Model:
    """A checked model folder. Its networks are opened when first run."""

    def __init__(self, folder_or_name: str | Path, threads: int = 1) -> None:
        self.folder = Path(folder_or_name)
        if not (self.folder / CARD_FILE).is_file() and str(folder_or_name) in bundled_names():
            self.folder = BUNDLED / folder_or_name
        self.card = _read_card(self.folder)
        self.settings = self.card.settings
        self._threads = threads
        self._sessions: dict[str, Any] = {}

    def path(self, network: str) -> Path:
        return self.folder / f"{network}.onnx"

    def array(self, name: str) -> "np.ndarray":
        import numpy as np

        return np.load(self.folder / f"{name}.npy", allow_pickle=False)

    @cached_property
    def digest(self) -> str:
        """Changes with any weight or setting, as the card holds the networks' checksums."""
        return sha256(self.folder / CARD_FILE)[:16]

    def run(self, network: str, *inputs: "np.ndarray") -> "list[np.ndarray]":
        import numpy as np  # the process that only hands out work reads cards too

        if network not in self._sessions:
            self._sessions[network] = _open_session(self.path(network), self._threads)
        session = self._sessions[network]
        feed = {
            slot.name: np.ascontiguousarray(x) for slot, x in zip(session.get_inputs(), inputs, strict=True)
        }
        return list(session.run(None, feed))


def bundled_names() -> list[str]:
    return sorted(card.parent.name for card in BUNDLED.glob(f"*/{CARD_FILE}"))


def choose_models(
    tasks: Iterable[str], folders: Iterable[str | Path], threads: int = 1, optional: Collection[str] = ()
) -> dict[str, Model]:
    """A model for each task: the user's where given, else the bundled one. `optional` tasks have none."""
    tasks = [*tasks, *optional]
    chosen: dict[str, Model] = {}
    for folder in folders:
        model = Model(folder, threads)
        task = model.card.task
        if task not in tasks:
            raise UveaError(
                f"{folder}: a '{task}' model is of no use here. Give one whose task is {', '.join(tasks)}: "
                "`uvea models` lists the bundled ones."
            )
        if task in chosen:
            raise UveaError(f"{chosen[task].folder} and {folder} are both '{task}' models. Give one of them.")
        chosen[task] = model
    return {
        task: chosen.get(task) or Model(BUNDLED / task, threads)
        for task in tasks
        if task in chosen or task not in optional
    }


def with_harmonizer(folders: Iterable[str], harmonize: str | os.PathLike[str] | None) -> list[str]:
    """A translation model is chosen like any other, but `--harmonize` must be given no other."""
    if harmonize is not None and (task := Model(Path(harmonize)).card.task) != "translation":
        raise UveaError(
            f"{harmonize}: a '{task}' model cannot harmonize. Give portable, or a translation model."
        )
    return [*folders, *([] if harmonize is None else [os.fspath(harmonize)])]


def shared_models(
    tasks: Iterable[str], folders: Iterable[str | Path], optional: Iterable[str] = (), threads: int = 1
) -> dict[str, Model]:
    """`choose_models` for a function that is called image by image: they are opened once."""
    folders = tuple(folders)
    # A folder that has been retrained since the last call has another card.
    paths = (Path(each, CARD_FILE).absolute() for each in folders)
    cards = tuple((path, path.read_bytes()) for path in paths if path.is_file())
    return _shared(tuple(tasks), folders, tuple(optional), threads, cards)


@lru_cache(maxsize=6)
def _shared(
    tasks: tuple[str, ...],
    folders: tuple[str | Path, ...],
    optional: tuple[str, ...],
    threads: int,
    cards: object,
) -> dict[str, Model]:
    return choose_models(tasks, folders, threads, optional)


def _read_card(folder: Path) -> Card:
    if not (folder / CARD_FILE).is_file():
        raise UveaError(
            f"{folder}: not a model folder, as it has no {CARD_FILE}. "
            f"Give a folder that `uvea train` finished, or one of: {', '.join(bundled_names())}."
        )
    remedy = "Copy the model folder again, or retrain it."
    try:
        fields = json.loads((folder / CARD_FILE).read_bytes())
        if fields["format"] > FORMAT:
            raise UveaError(
                f"{folder}: made by a newer uvea (model format {fields['format']}). Upgrade uvea."
            )
        card = Card(**fields)
        if missing := _SETTINGS.get(card.task, set()) - set(card.settings):
            raise KeyError(f"its card lacks {', '.join(sorted(missing))}")
        files = {f"{name}.onnx": checksum for name, checksum in card.networks.items()}
        for file, checksum in (files | {f"{name}.npy": each for name, each in card.arrays.items()}).items():
            if sha256(folder / file) != checksum:
                raise UveaError(f"{folder}: damaged model: {file} does not match its card. {remedy}")
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise UveaError(f"{folder}: damaged model ({error}). {remedy}") from error
    return card


def _open_session(path: Path, threads: int) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    providers: list[Any] = ["CPUExecutionProvider"]  # not all that are available: one calls a web service
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        providers.insert(0, ("CUDAExecutionProvider", {"use_tf32": 0}))  # TF32 would round the products
    return onnxruntime.InferenceSession(path, options, providers=providers)
