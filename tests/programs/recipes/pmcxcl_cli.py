#!/usr/bin/env python
"""mcxcl's command line for the cube60 benchmarks, over pmcxcl: its authors' Python build of the same code."""

import argparse

import numpy as np
import pmcxcl

parser = argparse.ArgumentParser()
parser.add_argument("--bench", choices=["cube60", "cube60b"])
for flag in ("-n", "-o", "-S", "-d"):
    parser.add_argument(flag, type=int)
args = parser.parse_args()
pmcxcl.run(
    nphoton=args.n,
    optlevel=args.o,
    isreflect=int(args.bench == "cube60b"),
    vol=np.ones([60, 60, 60], dtype="uint8"),
    prop=np.array([[0, 0, 1, 1], [0.005, 1, 0.01, 1.37]]),
    srcpos=[30, 30, 0],
    srcdir=[0, 0, 1],
    tstart=0,
    tend=5e-9,
    tstep=5e-9,
)
