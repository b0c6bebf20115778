"""Ready pipelines. Each is a short composition of public names: read it, copy it, change it."""

from pixfeed.recipes.classic import bootstrap_segmentation, class_arrays, deeplab, episodes, keras_inference

__all__ = ["bootstrap_segmentation", "class_arrays", "deeplab", "episodes", "keras_inference"]
