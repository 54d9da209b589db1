import subprocess
import sys

import numpy as np
import pytest

from stallscope.kernels.errors import DeviceFault
from stallscope.kernels.photon import Scene, Tally, check
from support import PROGRAMS

long = pytest.mark.long
ABSORBED = ("absorbed", "%")


def test_the_standard_case_saves_the_fluence_that_it_reports(kernels, tmp_path):
    ran = kernels("photon -n 50,000 --save", tmp_path / "fluence.npy")
    fluence = np.load(tmp_path / "fluence.npy")
    assert ran.figures[ABSORBED] == pytest.approx(17.69, abs=0.5)
    assert 100 * 0.005 * fluence.sum() == pytest.approx(ran.figures[ABSORBED], abs=1e-3)
    assert np.unravel_index(fluence.argmax(), fluence.shape) == (29, 29, 0)


def test_lost_energy_is_a_wrong_answer():
    with pytest.raises(DeviceFault, match=r"not conserved, 99\.9000%"):
        check(Scene(sphere=True), Tally(np.zeros(1), 0.2, 0.799, 1), 10**6)


@long
@pytest.mark.parametrize(("option", "mcxcl"), [("", 17.66), ("--reflect", 27.16)])
def test_absorption_agrees_with_mcxcl(kernels, option, mcxcl):
    assert kernels(f"photon -n 5e5 {option}").figures[ABSORBED] == pytest.approx(mcxcl, abs=0.3)


@long
def test_other_physics_is_a_wrong_answer(kernels):
    ran = kernels("photon -n 2e4 --flags -DREFLECT", status=1)
    assert "absorbed, not 17.69" in ran.err
    assert not ran.figures


@long
def test_levels_change_the_flags_and_not_the_answer(kernels):
    runs = [kernels(f"photon -n 2e4 --reflect -o {level}") for level in range(4)]
    assert len({ran.out.splitlines()[1] for ran in runs}) == 4
    for ran in runs:
        assert ran.figures[ABSORBED] == pytest.approx(runs[0].figures[ABSORBED], abs=0.3)


@long
def test_only_the_seed_changes_the_fluence(kernels, tmp_path):
    def fluence(options, **env):
        kernels(f"photon -n 5000 {options} --save", tmp_path / "fluence.npy", env=env)
        return np.load(tmp_path / "fluence.npy")

    first = fluence("")
    assert (fluence("", POCL_MAX_PTHREAD_COUNT="5") == first).all()
    assert (fluence("--seed 1") != first).any()


@long
def test_the_atomic_sums_of_gpus_agree_with_each_other(kernels, tmp_path):
    for name, flags in [("wide", "-DON_CPU=0"), ("narrow", "-DON_CPU=0 -DNO_WIDE_ATOMICS")]:
        kernels("photon -n 2e4 --flags", f"{flags} -DCOPIES=1", "--save", tmp_path / f"{name}.npy")
    assert np.load(tmp_path / "wide.npy") == pytest.approx(
        np.load(tmp_path / "narrow.npy"), rel=1e-3, abs=1e-4
    )


@long
def test_scenes_with_closed_forms(tmp_path):
    subprocess.run([sys.executable, PROGRAMS / "kernels/physics.py", tmp_path / "all.npz"], check=True)
    fluence = np.load(tmp_path / "all.npz")

    def beer(mua):
        return -np.diff(np.exp(-np.cumsum([0, *mua]))) / mua

    assert fluence["clear"][:, 29, 29] == pytest.approx(beer(np.full(60, 0.02)), rel=1e-4)
    in_sphere = np.abs(np.arange(60) - 29.5) < 15
    assert fluence["clear-sphere"][:, 29, 29] == pytest.approx(beer(np.where(in_sphere, 0.1, 0.02)), rel=1e-4)
    assert 0.02 * fluence["clear-gated"].sum() == pytest.approx(1 - np.exp(-0.08), rel=1e-4)

    # At normal incidence each face sends back ((n - 1) / (n + 1))² of the light.
    through, back = np.exp(-1.2), (0.37 / 2.37) ** 2
    assert 0.02 * fluence["clear-reflecting"].sum() == pytest.approx(
        (1 - through) / (1 - back * through), abs=4e-4
    )

    # In the sphere, 15 mm down, the mean cosine decays as exp(-mus (1 - g) s) along the path s.
    path = np.linspace(0, 23, 2301)
    inside = np.maximum(path - 15, 0)
    lag = inside - (1 - np.exp(-0.1 * inside)) / 0.1
    depth = np.average(path - lag, weights=np.exp(-0.001 * path))
    by_depth = fluence["forward"].sum(axis=(1, 2))
    assert np.average(np.arange(60) + 0.5, weights=by_depth) == pytest.approx(depth, abs=0.03 * lag.mean())
