"""Simulates scenes whose answers are known in closed form, and saves each fluence under its name."""

import sys

import numpy as np

from stallscope.kernels.device import ComputeDevice
from stallscope.kernels.photon import Medium, Scene, simulate

CLEAR = Medium(mua=0.02, mus=1e-9, g=0)
NS_PER_MM = 1.37 / 299.792458
SCENES = {
    "clear": (Scene(medium=CLEAR), 100),
    "clear-reflecting": (Scene(medium=CLEAR, reflect=True), 200_000),
    "clear-gated": (Scene(medium=CLEAR, gate_ns=4 * NS_PER_MM), 100),
    "clear-sphere": (Scene(medium=CLEAR, sphere=True, sphere_medium=Medium(0.1, 1e-9, 0)), 100),
    "forward": (
        Scene(
            sphere=True,
            medium=Medium(0.001, 1e-9, 0),
            sphere_medium=Medium(0.001, 1, 0.9),
            gate_ns=23 * NS_PER_MM,
        ),
        100_000,
    ),
}

device = ComputeDevice("cpu")
outcomes = {name: simulate(device, scene, photons) for name, (scene, photons) in SCENES.items()}
np.savez(sys.argv[1], **{name: outcome.fluence for name, outcome in outcomes.items()})
