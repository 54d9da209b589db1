#!/bin/sh
# Ten nights of mcxcl, sysbench and fio, and then their history. From night 6 PoCL has half its threads.
# On nights 3, 7 and 9 fio's job file is a FIFO that nobody writes to, so it hangs.
#
# It needs a quiet machine, and mcxcl on the PATH.
#
#     benchmarks/ten_nights.sh FOLDER
set -eu
mkdir -p "$1" && cd "$1"
for night in 1 2 3 4 5 6 7 8 9 10; do
    export POCL_MAX_PTHREAD_COUNT=$((night < 6 ? 2 : 1))
    rm -f job.fio
    case $night in 3 | 7 | 9) mkfifo job.fio ;; *) printf '[read]\nsize=64M\n' >job.fio ;; esac
    set -- -q --label "night=$night" --hang-after 3s --stall-after 1s
    stallscope run mcxcl -q --label "night=$night" -p photons=50000 --out "nights/$night/mcxcl"
    stallscope run sysbench "$@" -p seconds=1 --out "nights/$night/sysbench"
    stallscope run fio "$@" --out "nights/$night/fio" -p job=job.fio || true
done >output.log </dev/null
stallscope history nights --out dashboard
