#!/bin/sh
# A stand-in for the SYCL reduction timer; it reduces nothing. Of the three kernels of a reduction, event
# profiling covers only the last, whose time does not depend on n. With HONEST set, it covers them all.
echo "n = $1, b = $2"
last_kernel=14303
[ -n "$HONEST" ] && first_kernels=$(($1 / 82)) || first_kernels=0
echo "Runtime with reduction    = $((first_kernels + last_kernel)) ns"
echo "Runtime without reduction = $(($1 / 70 + 4000)) ns"
