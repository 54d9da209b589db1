"""One file per source of evidence. Probes read; they decide nothing."""
