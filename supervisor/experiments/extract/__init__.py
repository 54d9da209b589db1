"""From a fault in an OpenCL launch or build to a small program that shows it."""
