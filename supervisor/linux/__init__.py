"""The kernel's primitives: ptrace, procfs, libc and helper processes."""
