"""The C library, for the few calls that Python does not offer."""

import ctypes

libc = ctypes.CDLL(None, use_errno=True)
libc.ptrace.restype = ctypes.c_long
libc.malloc.restype = libc.strdup.restype = ctypes.c_void_p

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER, PR_SET_PTRACER = 1, 36, 0x59616D61
PR_SET_PTRACER_ANY = -1


def prctl(option: int, value: int) -> None:
    """A kernel without the feature, such as one without Yama, refuses; that is no error."""
    libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))
