"""Model folders, the bundled ones, and inference sessions."""

from uvea.models.folder import Card, Model, bundled_names, choose_models, shared_models

__all__ = ["Card", "Model", "bundled_names", "choose_models", "shared_models"]
