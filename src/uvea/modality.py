"""What a picture shows, judged from its pixels."""

from uvea.images.margins import Content
from uvea.models import Model
from uvea.models.logits import softmax

KINDS = ("fundus", "angiogram", "asoct", "ubm", "retinal_oct", "other")


def classify(model: Model, content: Content) -> dict[str, float]:
    """The probability of each of KINDS."""
    logits = model.run("modality", content.view(model.settings["size_px"])[None])[0][0]
    return dict(zip(KINDS, softmax(logits).tolist(), strict=True))
