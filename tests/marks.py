"""Outlines whose measurements are known."""

import numpy as np


def ellipse(centre, width, height):
    turns = np.linspace(0, 2 * np.pi, 96, endpoint=False)
    return (np.asarray(centre) + np.c_[width * np.cos(turns), height * np.sin(turns)] / 2).tolist()
