# An srun that cannot yet open its --output or --input says so, and can be ended.

# Leaves $pid and $job.
srun_stall() {
    gate "$1"
    srun -J "$1" "$2" "$1" echo hi 2>"$1.log" &
    pid=$!
    eventually grep -q "waiting to open $1" "$1.log"
    job=$(squeue -hn "$1" -o %i)
}

srun_has_failed() {
    eventually is_dead "$pid"
    if wait "$pid"; then fail 'srun succeeded'; fi
    await_end "$job"
}

test_signals_end_the_wait() {
    for signal in INT TERM HUP; do
        srun_stall "$signal" --output
        kill -"$signal" "$pid"
        srun_has_failed
    done
}

test_scancel_ends_the_wait() {
    srun_stall cancelled --input
    scancel "$job"
    srun_has_failed
    expect_match '^CANCELLED' outcome "$job"
}

test_a_late_reader_gets_the_output() {
    srun_stall late --output
    expect hi cat late
    wait "$pid"
}
