"""How GPUs show themselves in /dev and /sys."""

GPU_CLASSES = ("0x03", "0x12")  # PCI display controllers and processing accelerators
VENDORS = {"8086": "Intel", "1002": "AMD", "10de": "NVIDIA"}

# Module parameters that decide when a driver gives up on a long kernel.
DRIVER_LIMITS = {
    "i915": ("request_timeout_ms", "enable_hangcheck", "enable_guc"),
    "xe": ("wedged_mode",),
    "amdgpu": ("lockup_timeout", "gpu_recovery", "noretry"),
}

# Devices that take compute work, and that we have no way to observe.
OPAQUE_NODES = (
    "/dev/dxg",  # WSL
    "/dev/accel",
    "/dev/mali",
    "/dev/kgsl",
    "/dev/nvgpu",  # Jetson
    "/dev/nvhost",
    "/dev/galcore",
    "/dev/xclmgmt",
    "/dev/dfl-port",
)

# Under the device's folder in /sys. Each counts the milliseconds that one tile of an Intel GPU has slept.
SLEEP_COUNTERS = (
    "drm/card*/gt/gt*/rc6_residency_ms",
    "drm/card*/power/rc6_residency_ms",
    "tile*/gt*/gtidle/idle_residency_ms",
)
# Where amdgpu's `gpu_metrics` has its running sums of shader and memory load, by the table's two revisions.
ACTIVITY_OFFSETS = {
    (1, 1): 80,
    (1, 2): 80,
    (1, 3): 80,
    (1, 4): 56,
    (1, 5): 120,
    (1, 6): 68,
    (1, 7): 76,
    (1, 8): 76,
}
# Each with the factor that gives the unit in its name. The first that can be read is used.
CLOCK_MHZ = (
    ("drm/card*/gt_act_freq_mhz", 1.0),
    ("tile0/gt0/freq0/act_freq", 1.0),
    ("hwmon/hwmon*/freq1_input", 1e-6),
)
POWER_W = (("hwmon/hwmon*/power1_average", 1e-6), ("hwmon/hwmon*/power1_input", 1e-6))
TEMPERATURE_C = (("hwmon/hwmon*/temp[12]_input", 1e-3),)
ENERGY_UJ = "hwmon/hwmon*/energy1_input"
