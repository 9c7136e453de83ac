"""Mechanisms of closure, as in ACM-Assessor: for each, the best of five classifiers on the biometry."""

import warnings
from pathlib import Path
from typing import Any, ClassVar, NoReturn

import numpy as np
import onnx
import pandas as pd
from skl2onnx import to_onnx
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from torch import nn

from uvea.angle.classifiers import FEATURES, features, p_mechanism
from uvea.angle.criteria import combine_mechanisms
from uvea.angle.measure import measure_anterior
from uvea.angle.result import AngleResult, Label
from uvea.angle.scan import measure_scan
from uvea.errors import MissingExtraError, UveaError
from uvea.images import EyeImage
from uvea.models import Model
from uvea.models.folder import BUNDLED
from uvea.training.angle_labels import label, labelled_rows, with_facts
from uvea.training.job import Job, read_each
from uvea.training.recipe import Recipe, Tensors, auc
from uvea.training.scan_labels import UNLABELLED, read_scan

try:
    from onnxmltools.convert import convert_xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType
    from xgboost import XGBClassifier
except ImportError as error:
    raise MissingExtraError("Training mechanisms", "train") from error

_FOLDS = 5
_FEWEST_PATIENTS = 5  # with a mechanism, and without it


def candidates(seed: int) -> dict[str, Any]:
    """The simplest first, as it wins a tie."""
    return {
        "logistic": make_pipeline(StandardScaler(), LogisticRegression(C=10)),
        "svm": make_pipeline(StandardScaler(), CalibratedClassifierCV(SVC(C=3), cv=2, ensemble=False)),
        "rf": RandomForestClassifier(100, min_samples_leaf=2, random_state=seed),
        "gbdt": GradientBoostingClassifier(subsample=0.8, random_state=seed),
        "xgboost": XGBClassifier(
            n_estimators=100, max_depth=3, learning_rate=0.1, n_jobs=1, random_state=seed
        ),
    }


class Mechanisms(Recipe):
    description = (
        "Calls the mechanisms of a closed angle in UBM from its biometry, as the training labels do."
    )
    limits: ClassVar = [
        "For closed angles in UBM with a known scale. An unlabelled mechanism keeps its geometric criterion.",
        "The published system excluded laser treatment, dilated pupils, torn irises and uveitis.",
        "Cross-validation chose the classifier, and so flatters it. Trust the validation patients.",
    ]

    def __init__(self, job: Job) -> None:
        if job.start is not None or job.size_px is not None:
            raise UveaError("Mechanisms are learnt afresh from measurements. Leave out --from and --size.")
        super().__init__(job)
        self.anterior = Model(BUNDLED / "anterior")
        rows = labelled_rows(job, list(FEATURES))
        self.rows = rows[rows["modality"].fillna("ubm") == "ubm"]
        self.angles = pd.DataFrame(
            [angle for angles in read_each(self.rows, self._angles) for angle in angles],
            columns=["patient", "validation", "angle", *FEATURES],
        )
        self.networks, self.settings = nn.ModuleDict(), {"medians": {}, "chosen": {}}
        self.fitted: dict[str, Any] = {}
        self.compared: dict[str, dict[str, float]] = {}
        for name in FEATURES:
            if self.rows[[f"{name}_left", f"{name}_right"]].notna().any(axis=None):
                self._choose(name)
        if not self.fitted:
            raise UveaError(
                f"{job.names}: no labelled row is a UBM scan, and OCT cannot show the mechanisms."
            )

    def _angles(self, row: Any, image: EyeImage) -> list[tuple]:
        """Measured on the row's own mask and spurs if it has them in full, else on the bundled network's."""
        image, scan = with_facts(row, image), read_scan(row, image)
        whole = (scan.mask == Label.CILIARY_BODY).any() and not (scan.mask == UNLABELLED).any()
        if whole and scan.spurs_px and image.spacing_mm and scan.spacing_mm is not None:
            result = measure_anterior(
                scan.mask, scan.spurs_px, modality="ubm", spacing_mm=tuple(scan.spacing_mm)
            )
        else:
            result = measure_scan(image, "ubm", {"anterior": self.anterior})
        return [
            (row.patient, row.validation, angle, *(label(row, name, angle.side) for name in FEATURES))
            for angle in result.angles
            if label(row, "closed", angle.side) != 0
        ]

    def _choose(self, name: str) -> None:
        angles = self.angles.dropna(subset=name)
        angles = angles[
            [not v and _measured(a, name) for a, v in zip(angles["angle"], angles["validation"], strict=True)]
        ]
        fewest = (
            min(angles.loc[angles[name] == value, "patient"].nunique() for value in (0, 1))
            if len(angles)
            else 0
        )
        if fewest < _FEWEST_PATIENTS:
            raise UveaError(
                f"{self.job.names}: '{name}' needs closed, measurable angles of {_FEWEST_PATIENTS} "
                f"training patients with it and as many without, but one kind has {fewest}. Check that the "
                "scans have spacing_x_mm and spacing_y_mm, label more, or remove the column."
            )
        x, y = np.stack([features(angle, name) for angle in angles["angle"]]), angles[name].astype(int)
        medians = pd.DataFrame(x).median().fillna(0).to_numpy(np.float32)
        x = np.where(np.isnan(x), medians, x)
        folds = list(
            StratifiedGroupKFold(_FOLDS, shuffle=True, random_state=self.job.seed).split(
                x, y, angles["patient"]
            )
        )
        tried = {k: v for k, v in candidates(self.job.seed).items() if self.job.method in ("best", k)}
        p = {k: cross_val_predict(v, x, y, cv=folds, method="predict_proba")[:, 1] for k, v in tried.items()}
        # The Brier score ranks as accuracy and AUC do, but has few ties and also rewards calibration.
        best = min(p, key=lambda kind: round(float(np.mean((p[kind] - y) ** 2)), 3))
        self.job.say(f"{name}: keeping {best}, from {len(y)} angles.")
        self.compared[name] = {"angles": len(y)}
        for kind, score in p.items():
            self.compared[name] |= {
                f"{kind}_auc": auc(y, score),
                f"{kind}_accuracy": np.mean((score >= 0.5) == y),
            }
        self.fitted[name] = tried[best].fit(x, y)
        self.settings["medians"][name], self.settings["chosen"][name] = medians.tolist(), best

    def add_files(self, folder: Path) -> None:
        for name, classifier in self.fitted.items():
            onnx.save(as_onnx(classifier, len(FEATURES[name])), folder / f"{name}.onnx")

    def finish(self, model: Model) -> dict[str, Any]:
        angles = self.angles[self.angles["validation"]]
        p = pd.DataFrame(
            {
                name: [p_mechanism(model, name, features(a, name)) for a in angles["angle"]]
                for name in self.fitted
            },
            angles.index,
            dtype=float,
        )
        figures = {}
        for name in self.fitted:
            called = angles[name].notna() & p[name].notna()
            figures[name] = {
                "angles": int(angles[name].count()),
                "called": int(called.sum()),
                "auc": auc(angles.loc[called, name], p.loc[called, name]),
                "accuracy": ((p[name] >= 0.5) == angles[name])[called].mean(),
            }
        if len(self.fitted) == len(FEATURES):
            known = angles.dropna().index.intersection(p.dropna().index)
            right = pd.Series(_combined(angles.loc[known])) == pd.Series(_combined(p.loc[known]))
            figures["combined"] = {"called": len(known), "accuracy": right.mean()}
        return figures | {
            f"{name}, cross-validated in training": each for name, each in self.compared.items()
        }

    def sample(self, rng: np.random.Generator) -> NoReturn:
        raise TypeError("Without networks, the loop draws no batch.")

    def loss(self, batch: Tensors) -> NoReturn:
        raise TypeError("Without networks, the loop needs no loss.")


def as_onnx(classifier: Any, inputs: int) -> onnx.ModelProto:
    """Its outputs are the class, and the probability of each."""
    with warnings.catch_warnings(action="ignore"):
        if isinstance(classifier, XGBClassifier):
            return convert_xgboost(classifier, initial_types=[("features", FloatTensorType([None, inputs]))])
        return to_onnx(classifier, np.zeros((1, inputs), np.float32), options={"zipmap": False})


def _combined(table: pd.DataFrame) -> list[str]:
    calls = table[list(FEATURES)].to_numpy(float) >= 0.5
    return [combine_mechanisms(pb=pb, tpi=tpi, alcb=alcb) for pb, tpi, alcb in calls]


def _measured(angle: AngleResult, name: str) -> bool:
    return not np.isnan(features(angle, name)[0])
