# What each record is of, and what its diagnosis must be. The truths are model-labelled.
#   run:   how tests/recording.py makes it; a record without one was packed from a results folder
#   ends:  the strictest policy that ends it, or never. A healthy `likely` is one that nothing tells from a hang.
#   cause: the kinds that its last look may give
#   says:  what that cause's summary must hold

# programs/run/stuck.c
lock_order: {run: stuck lock_order, ends: proven, cause: deadlock, says: [take_second_then_first, cycle of 2 threads]}
join_holding_lock: {run: stuck join_holding_lock, ends: proven, cause: deadlock, says: [join_holding_lock, cycle of 2 threads]}
lock_twice: {run: stuck lock_twice, ends: proven, cause: deadlock, says: [lock_twice, already holds]}
owner_ended: {run: stuck owner_ended, ends: proven, cause: deadlock, says: [owner_ended, has ended]}
fork_after_threads: {run: stuck fork_after_threads, ends: proven, cause: deadlock, says: [fork_after_threads, at the fork]}
never_woken: {run: stuck never_woken, ends: proven, cause: deadlock, says: [idle, main thread]}
never_woken_among_pollers: {run: stuck never_woken_among_pollers, ends: likely, cause: deadlock, says: [idle, main thread, 2 threads poll in service]}
main_thread_exited: {run: stuck main_thread_exited, ends: proven, cause: deadlock, says: [idle]}
flag: {run: stuck flag, ends: proven, cause: spinning, says: [flag]}
counted_yield: {run: stuck counted_yield, ends: likely, cause: spinning, says: [counted_yield]}
counted_pause: {run: stuck counted_pause, ends: likely, cause: spinning, says: [counted_pause]}
back_off: {run: stuck back_off, ends: likely, cause: spinning, says: [back_off]}
clock_with_deadline: {run: stuck clock_with_deadline, ends: likely, cause: spinning, says: [clock_with_deadline]}
try_lock: {run: stuck try_lock, ends: proven, cause: spinning, says: [try_lock]}
spin_lock: {run: stuck spin_lock, ends: proven, cause: spinning, says: [spin_lock]}
empty_reads: {run: stuck empty_reads, ends: likely, cause: spinning, says: [empty_reads]}
zero_timeout: {run: stuck zero_timeout, ends: likely, cause: spinning, says: [zero_timeout]}
zero_timeout_select: {run: stuck zero_timeout_select, ends: likely, cause: spinning, says: [zero_timeout_select]}
worker_spins: {run: stuck worker_spins, ends: proven, cause: spinning, says: [spin]}
everyone_spins: {run: stuck everyone_spins, ends: proven, cause: spinning, says: [spin]}
spin_beside_far_timer: {run: stuck spin_beside_far_timer, ends: likely, cause: spinning, says: [yield]}
timed_semaphore: {run: stuck timed_semaphore, ends: likely, cause: polling, says: [timed_semaphore, expire]}
worker_polls: {run: stuck worker_polls, ends: likely, cause: polling, says: [service]}
spinner: {run: stuck spinner, ends: likely, cause: polling, says: [spinner]}
own_write_end: {run: stuck own_write_end, ends: proven, cause: pipe-wait, says: [own_write_end, holds open]}
socket_standoff: {run: stuck socket_standoff, ends: proven, cause: pipe-wait, says: [socket_standoff, 'socket:']}
fifo_without_writer: {run: stuck fifo_without_writer, ends: likely, cause: pipe-wait, says: [fifo_without_writer, other end of fifo]}
crossed_file_locks: {run: stuck crossed_file_locks, ends: proven, cause: lock-wait, says: [crossed_file_locks, '.lock']}
asks_the_terminal: {run: stuck asks_the_terminal, ends: likely, cause: input-wait, says: [asks_the_terminal, the terminal]}
child_stopped: {run: stuck child_stopped, ends: likely, cause: stopped, says: [child_stopped, stopped by a signal]}
state_d: {run: stuck state_d, ends: likely, cause: deadlock, says: [state_d, signal]}
parked_crash: {run: stuck parked_crash, ends: likely, cause: deadlock, says: [SIGSEGV in write_to_nowhere]}

# programs/run/healthy.c
computes: {run: healthy computes, ends: never, cause: computing}
floating_point_only: {run: healthy floating_point_only, ends: never, cause: computing}
memory_only: {run: healthy memory_only, ends: never, cause: computing}
checks_the_clock_every_step: {run: healthy checks_the_clock_every_step, ends: never, cause: computing}
yields_between_steps: {run: healthy yields_between_steps, ends: never, cause: computing}
polls_between_steps: {run: healthy polls_between_steps, ends: never, cause: computing}
low_duty: {run: healthy low_duty, ends: never, cause: computing}
many_short_bursts: {run: healthy many_short_bursts, ends: never, cause: computing}
bursts_that_leave_no_trace: {run: healthy bursts_that_leave_no_trace, ends: never, cause: computing}
host_spins: {run: healthy host_spins, ends: never, cause: computing}
brief_threads_and_children: {run: healthy brief_threads_and_children, ends: never, cause: computing}
in_the_kernel: {run: healthy in_the_kernel, ends: never, cause: computing}
page_faults: {run: healthy page_faults, ends: never, cause: computing}
whole_reads: {run: healthy whole_reads, ends: never, cause: transferring}
slow_log: {run: healthy slow_log, ends: never, cause: transferring}
slow_socket: {run: healthy slow_socket, ends: never, cause: transferring}
computes_between_fragile_waits: {run: healthy computes_between_fragile_waits, ends: never, cause: computing}
ping_pong: {run: healthy ping_pong, ends: never, cause: computing unknown}
threads_pass_a_baton: {run: healthy threads_pass_a_baton, ends: never, cause: computing unknown}
processes_pass_a_baton: {run: healthy processes_pass_a_baton, ends: never, cause: computing unknown}
one_long_sleep: {run: healthy one_long_sleep, ends: never, cause: sleeping}
polls_then_sleeps: {run: healthy polls_then_sleeps, ends: never, cause: sleeping}
spins_while_worker_sleeps: {run: healthy spins_while_worker_sleeps, ends: never, cause: sleeping}
waits_while_worker_sleeps: {run: healthy waits_while_worker_sleeps, ends: never, cause: sleeping}
waits_for_alarm: {run: healthy waits_for_alarm, ends: never, cause: sleeping}
blocks_until_alarm: {run: healthy blocks_until_alarm, ends: never, cause: sleeping}
socket_with_deadline: {run: healthy socket_with_deadline, ends: never, cause: sleeping}
whole_sends: {run: healthy whole_sends, ends: never, cause: computing transferring}
collects_sleepy_jobs: {run: healthy collects_sleepy_jobs, ends: never, cause: unknown}
hashes_until_a_deadline: {run: healthy hashes_until_a_deadline, ends: never, cause: computing}
waits_for_timerfd: {run: healthy waits_for_timerfd, ends: never, cause: sleeping}

# programs/run/scenes.py
takes_a_lock_twice: {run: python takes_a_lock_twice, ends: proven, cause: deadlock, says: [takes_a_lock_twice]}
spins_on_an_event: {run: python spins_on_an_event, ends: likely, cause: spinning, says: [spins_on_an_event]}
spins_on_a_file: {run: python spins_on_a_file, ends: likely, cause: spinning, says: [looking for never]}
joins_a_poller: {run: python joins_a_poller, ends: likely, cause: polling, says: [in polls]}
retries_aloud: {run: python retries_aloud, ends: likely, cause: polling, says: [retries_aloud]}
never_reads_its_child: {run: python never_reads_its_child, ends: likely, cause: pipe-wait, says: [is full]}
wraps_with_a_deadline: {run: python wraps_with_a_deadline, ends: never, cause: deadlock, says: [takes_a_lock_twice]}
wraps_by_polling: {run: python wraps_by_polling, ends: likely, cause: deadlock, says: [takes_a_lock_twice]}
wraps_by_pidfd: {run: python wraps_by_pidfd, ends: proven, cause: deadlock, says: [takes_a_lock_twice]}
awaits_a_file: {run: python awaits_a_file, ends: never, cause: remote-wait, says: [a change to a file]}
awaits_its_file_watcher: {run: python awaits_its_file_watcher, ends: never, cause: remote-wait}
counts: {run: python counts, ends: never, cause: computing}
recurses: {run: python recurses, ends: never, cause: computing}
trickles: {run: python trickles, ends: never, cause: transferring}
waits_on_many: {run: python waits_on_many, ends: never, cause: sleeping}
# stuck.c's dead_mount, under `unshare -rm`
dead_mount: {ends: likely, cause: io-wait, says: [dead_mount]}

# Looks as stallscope 0.1.0 stored them. Never record these again.
format1_lock_order: {ends: proven, cause: deadlock, says: [cycle of 2 threads]}
format1_timed_semaphore: {ends: likely, cause: polling, says: [timed_semaphore]}
format1_never_reads_its_child: {ends: likely, cause: pipe-wait, says: [is full]}
format1_yield: {ends: proven, cause: spinning, says: [in yield]}

# Small programs on real runtimes, which hang.
hang_asyncio_queue: {ends: proven, cause: deadlock, says: [Queue.join called from drain_requests]}
hang_ctest_deadlock: {ends: proven, cause: deadlock, says: [await_device]}
hang_futures_nested: {ends: proven, cause: deadlock, says: [outer_task]}
hang_go_waitgroup: {ends: likely, cause: deadlock, says: [main.collectResults]}
hang_java_monitors: {ends: proven, cause: deadlock, says: [Bench.transfer, cycle of 2 threads]}
hang_make_stdin: {ends: likely, cause: input-wait, says: [grep]}
hang_mpi_mismatch: {ends: likely, cause: spinning, says: [Rank 2, write_checkpoint, ranks 0 and 1 spin in MPI_Allreduce]}
hang_mpi_swap: {ends: likely, cause: spinning, says: [Ranks 0 and 1 spin in MPI_Wait]}
hang_numpy_nan: {ends: never, cause: computing, says: [solve]}
hang_pocl_global_barrier: {ends: proven, cause: spinning, says: [the OpenCL kernel global_sync]}
hang_rust_channel: {ends: proven, cause: deadlock, says: [collect_results]}
hang_server_no_client: {ends: never, cause: remote-wait, says: [a connection]}
hang_torch_dataloader: {ends: likely, cause: deadlock, says: [DataLoader workers 0 and 1, __getitem__]}
hang_torch_mismatch: {ends: likely, cause: deadlock, says: [Rank 0, sync_gradients, rank 1 waits in broadcast]}
hang_torch_stuck_rank: {ends: likely, cause: deadlock, says: [Rank 2, next_batch, ranks 0 and 1 wait in all_reduce]}
hang_torchrun_stuck_rank: {ends: likely, cause: deadlock, says: [Rank 1, load_shard, rank 0 waits in barrier]}
hang_gloo_missing_rank: {ends: likely, cause: polling, says: [Ranks 0 and 1, init_process_group]}
hang_xdist_stuck_test: {ends: likely, cause: deadlock, says: [pytest worker 0, test_queue]}
hang_pool_lost_worker: {ends: proven, cause: deadlock, says: [Pool.map called from run_all]}
hang_pool_stuck_job: {ends: proven, cause: deadlock, says: [Pool worker, render]}
hang_tqdm_deadlock: {ends: proven, cause: deadlock, says: [from step]}
hang_heartbeat_deadlock: {ends: likely, cause: deadlock, says: [from collect, polls in beat]}
hang_with_metrics_log: {ends: never, cause: transferring, says: [run_step]}
hang_udp_lost_reply: {ends: likely, cause: pipe-wait, says: [ping_pong]}
hang_tcp_standoff: {ends: proven, cause: pipe-wait, says: [request, serve]}
hang_wait_for_ready: {ends: likely, cause: polling, says: [server.log]}
hang_polls_a_file: {ends: likely, cause: polling, says: [polls for weights.done]}
hang_polls_a_port: {ends: likely, cause: polling, says: [polls for 127.0.0.1]}
hang_restarted_wait: {ends: likely, cause: polling, says: [signals keep interrupting]}
hang_node_lost_promise: {ends: likely, cause: polling}
hang_mp_join_before_get: {ends: proven, cause: pipe-wait, says: [is full, gather_shards]}
hang_mpi_missing_stop: {ends: likely, cause: spinning, says: [Rank 2, await_task]}
hang_mpi_stdin: {ends: likely, cause: pipe-wait, says: [Rank 0, ask_size, rank 1 spins in MPI_Barrier]}
hang_pytest_teardown: {ends: never, cause: remote-wait, says: [Thread.join called from stub_server]}
hang_cache_lock: {ends: proven, cause: lock-wait, says: [cache.lock]}
hang_detached_grandchild: {ends: likely, cause: polling}
hang_full_pipe: {ends: proven, cause: pipe-wait, says: [is full]}
hang_prompt: {ends: likely, cause: input-wait, says: [stdin]}
hang_spin_among_pollers: {ends: likely, cause: spinning, says: [finish_queue]}
hang_asyncio_beat: {ends: likely, cause: polling, says: [from fetch, other tasks wait]}
hang_asyncio_own_server: {ends: likely, cause: deadlock, says: [query_stats, another task waits, from handle]}
hang_go_http_stripped: {ends: likely, cause: deadlock, says: [main thread, a channel send called from main.handle]}
hang_go_mutex_ticker: {ends: never, cause: sleeping unknown, says: [may be a heartbeat, from main.flush]}
hang_go_server: {ends: never, cause: remote-wait, says: [from main.serve]}
hang_java_no_shutdown: {ends: proven, cause: deadlock, says: [returned from main, pool-1-thread-1]}
hang_java_pool_starved: {ends: proven, cause: deadlock, says: [from Bench.outer]}
hang_java_worker: {ends: proven, cause: deadlock, says: [LinkedBlockingQueue.take]}
hang_java_pipe: {ends: proven, cause: pipe-wait, says: [is full, from Bench.runTool]}
hang_java_clinit: {ends: proven, cause: deadlock, says: [<clinit>]}
hang_java_heartbeat: {ends: never, cause: sleeping, says: [may be a heartbeat, from Bench.awaitResults]}
hang_java_spin: {ends: likely, cause: spinning, says: [Bench.awaitFlag]}
hang_joblib: {ends: likely, cause: deadlock, says: [Pool worker, from fit_fold]}
hang_mp_manager: {ends: never, cause: remote-wait, says: [from work]}
hang_shell_wait_for_monitor: {ends: never, cause: transferring, says: [sample_load.sh]}
hang_torchrun_c10d: {ends: likely, cause: deadlock, says: [end_epoch, rank 1 waits in all_reduce]}

# The same, healthy. Those that look like a hang come last.
ok_alarm_without_handler: {ends: never, cause: sleeping}
ok_asyncio_sleep: {ends: never, cause: sleeping}
ok_asyncio_beat_sleep: {ends: never, cause: sleeping, says: [a timer of its event loop]}
ok_asyncio_slow_beat: {ends: never, cause: sleeping}
ok_asyncio_own_server_stdin: {ends: never, cause: remote-wait}
ok_ctest_timeout: {ends: never, cause: deadlock}
ok_go_long_sleep: {ends: never, cause: sleeping, says: [from main.soak]}
ok_go_one_beat: {ends: never, cause: sleeping transferring}
ok_go_sleep: {ends: never, cause: sleeping}
ok_idle_power: {ends: never, cause: sleeping}
ok_iperf3_udp: {ends: never, cause: transferring}
ok_java_scheduled: {ends: never, cause: sleeping}
ok_java_sleep: {ends: never, cause: sleeping}
ok_mpi_barrier_latency: {ends: never, cause: computing}
ok_numpy_gemm: {ends: never, cause: computing}
ok_omp_syncbench: {ends: never, cause: computing}
ok_one_sleep: {ends: never, cause: sleeping}
ok_opencl_compile: {ends: never, cause: compiling, says: [LLVM]}
ok_perf_sched_pipe: {ends: never, cause: transferring}
ok_ping_quiet: {ends: never, cause: remote-wait}
ok_pool_sleepy_jobs: {ends: never, cause: sleeping}
ok_server_late_client: {ends: never, cause: sleeping remote-wait}
ok_sleep_resumes: {ends: never, cause: sleeping}
ok_stressng_cyclic: {ends: never, cause: polling sleeping}
ok_stressng_yield: {ends: never, cause: computing}
ok_sysbench_rate: {ends: never, cause: unknown}
ok_sysbench_threads: {ends: never, cause: computing}
ok_thread_pool_sleeps: {ends: never, cause: sleeping}
ok_timeout_wrapper: {ends: never, cause: deadlock}
ok_torch_dataloader_slow: {ends: never, cause: transferring}
ok_torch_slow_rank: {ends: never, cause: transferring computing}
ok_udp_paced: {ends: never, cause: transferring}
ok_unix_paced: {ends: never, cause: transferring}
ok_xdist_sleepy_test: {ends: never, cause: sleeping, says: [test_nap]}
ok_cooldown_count: {ends: likely, cause: polling}
ok_cyclictest: {ends: likely, cause: polling}
ok_node_loop_delay: {ends: likely, cause: polling}
ok_rust_jitter: {ends: likely, cause: spinning}
ok_timebox_light: {ends: likely, cause: polling}
