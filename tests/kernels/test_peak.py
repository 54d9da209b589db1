import pytest

long = pytest.mark.long


def test_the_health_check_measures_one_bandwidth_and_one_rate(kernels):
    figures = kernels("peak --short").figures
    assert list(figures) == [("float4", "GB/s"), ("float4", "GFLOPS")]
    assert min(figures.values()) > 0


def test_transfers_and_launches_can_be_queued_before_one_wait(kernels):
    figures = kernels("peak --short -i 2 --wait end --tests transfer,latency").figures
    labels = ["write", "read", "write-pinned", "read-pinned", "round-trip", "queued"]
    assert [label for label, _ in figures] == labels


@pytest.mark.parametrize(
    ("test", "flags", "named"),
    [
        # Each flag makes the work differ a little from what the host counts.
        ("single", "-DCHAINS=11", "float4 compute"),
        pytest.param("integer", "-DUNROLL=5", "int4 compute", marks=long),
        pytest.param("single", "-DUNROLL=25", "float4 compute", marks=long),
        pytest.param("double", "-DUNROLL=5", "double4 compute", marks=long),
        pytest.param("bandwidth", "-DREADS=16383", "float4 bandwidth", marks=long),
    ],
)
def test_a_kernel_that_does_other_work_cannot_score(kernels, test, flags, named):
    ran = kernels(f"peak --short --tests {test} --flags {flags}", status=1)
    assert f"error: wrong answer from {named}" in ran.err
    assert not ran.figures


@long
def test_every_type_and_width_is_measured_or_skipped_aloud(kernels):
    ran = kernels("peak -i 1")
    types = [("float", "GB/s"), ("float", "GFLOPS"), ("double", "GFLOPS"), ("int", "GIOPS")]
    if "Skipped half-precision compute: the device lacks cl_khr_fp16" not in ran.out:
        types.append(("half", "GFLOPS"))
    for name, unit in types:
        for width in ("", 2, 4, 8, 16):
            assert ran.figures[f"{name}{width}", unit] > 0
    assert "warning" not in ran.err


@long
def test_fast_math_is_no_wrong_answer(kernels):
    ran = kernels("peak --short --tests bandwidth,single,double --flags -cl-fast-relaxed-math")
    assert len(ran.figures) == 3


@long
@pytest.mark.parametrize(("wait", "progress"), [("each", True), ("end", False)])
def test_only_waiting_after_each_iteration_shows_progress(kernels, wait, progress):
    ran = kernels(f"peak --tests single --widths 4 -i 400 --wait {wait}")
    assert ("of 400 iterations" in ran.out) == progress
