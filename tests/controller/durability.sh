# Acknowledged means stored: crashes, stalls, retries and a full disk.

config() {
    cat <<'END'
ClusterName=test
KillWait=1
MinJobAge=2
FirstJobId=1001
NodeName=n[1-2] CPUs=4 RealMemory=4000
PartitionName=main Nodes=n[1-2] Default=YES
END
}

# As root, the store is on a disk of its own that a test can fill.
cluster_start() {
    config >"$LAB/slurm.conf"
    if ((EUID == 0)); then
        mkdir -p "$CLUSTER/state"
        mount -t tmpfs -o size=16m,mode=700 tmpfs "$CLUSTER/state"
    fi
    drover up --dir "$CLUSTER" --config "$LAB/slurm.conf" && eval "$(drover env --dir "$CLUSTER")"
}

restart() {
    crash controller
    revive
    eventually squeue
}

via_agent() { DROVER_RUN_DIR=$CLUSTER/nodes/n2/run "$@"; }

test_acknowledged_jobs_survive_a_crash() {
    for _ in {1..20}; do
        submit --hold --wrap true
        via_agent submit --hold --wrap true
    done >acknowledged
    restart
    expect "$(cat acknowledged)" squeue -h -S i -o %i
    expect $(($(tail -n 1 acknowledged) + 1)) submit --hold --wrap true
}

test_jobs_run_on_through_a_crash() {
    gate started finish
    running=$(submit --wrap 'echo once >>runs; echo >started; read -r _ <finish; exit 3')
    next=$(COLOUR=red submit -d "afterany:$running" --wrap 'printenv COLOUR >colour')
    await_gate started
    crash controller
    open_gate finish
    revive
    await_end "$running" "$next"
    expect 'FAILED|3:0' outcome "$running"
    expect once cat runs
    expect red cat colour
}

test_forgotten_jobs_are_recalled_from_history() {
    job=$(submit --wrap 'exit 4')
    await_end "$job"
    eventually refused 1 'Invalid job id' squeue -j "$job"
    refused 1 'ended FAILED' drover wait "$job"
    rescue=$(submit -d "afternotok:$job" --wrap true)
    drover wait "$rescue"
    expect_match 'exit 4' scontrol write batch_script "$job" -
    refused 1 'no job 999999' drover wait 999999
}

test_a_token_makes_one_job() {
    kill -STOP "$(daemon_pid controller)"
    raw_command submit 0123456789abcdef 20 >first &
    raw_command submit 0123456789abcdef 20 >second &
    kill -CONT "$(daemon_pid controller)"
    wait
    job=$(cat first)
    expect "$job" cat second
    restart
    expect "$job" raw_command submit 0123456789abcdef 20
    expect "$job" squeue -h -o %i
}

# The controller's clock is ten days behind, and then right.
test_a_token_outlasts_a_jump_of_the_clock() {
    local helpers=${RAW_COMMAND:-$TESTS/../build/release/tests/harness/raw-command}
    python3 -c 'import struct, sys; sys.stdout.buffer.write(struct.pack("q", 864000))' >lag
    crash controller
    CLOCK_LAG_FILE=$PWD/lag LD_PRELOAD=${helpers%/*}/libslow-clock.so \
        ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 revive
    eventually squeue
    job=$(raw_command submit 00112233445566ff 20)
    restart
    later=$(submit --hold --wrap true)
    restart
    expect "$job" raw_command submit 00112233445566ff 20
    expect "$job $later" words squeue -h -S i -o %i
}

test_a_change_says_that_it_waits_for_a_frozen_controller() {
    local said=yes
    kill -STOP "$(daemon_pid controller)"
    scontrol update NodeName=n1 Comment=late 2>waiting &
    eventually grep -q 'waiting for the controller: .*does not answer' waiting || said=no
    kill -CONT "$(daemon_pid controller)"
    wait $!
    expect yes echo $said
    expect_match 'Comment=late' scontrol show node n1
}

test_a_command_that_gave_up_makes_no_job() {
    kill -STOP "$(daemon_pid controller)"
    raw_command abandon fedcba9876543210 20
    timeout 0.5 sbatch --hold --wrap true || true
    via_agent timeout 0.5 sbatch --hold --wrap true || true
    via_agent submit --hold --wrap true >patient &
    kill -CONT "$(daemon_pid controller)"
    wait $!
    expect "$(cat patient)" squeue -h -o %i
}

test_a_long_listing_comes_whole_through_an_agent() {
    name=$(printf '%01000d' 0)
    for _ in {1..150}; do submit --hold -J "$name" --wrap true; done >ids
    expect "$(cat ids)" via_agent squeue -h -S i -o %i
    expect "$(cat ids)" via_agent sacct -nXP -o jobid -j "$(paste -sd, ids)"
}

test_a_full_disk_loses_nothing() {
    needs_root
    gate started finish
    running=$(submit --wrap 'echo >started; read -r _ <finish; echo done >result')
    next=$(submit -d "afterok:$running" --wrap true)
    await_gate started
    scontrol update NodeName=n1 Features=mended

    # Otherwise the log may have room left in it.
    eventually expect '0|0|0' sqlite3 "$CLUSTER/state/drover.db" 'PRAGMA wal_checkpoint(TRUNCATE)'
    cat /dev/zero >"$CLUSTER/state/filler" 2>/dev/null || true
    refused 1 'No space left' via_agent sbatch --wrap 'touch ghost'
    refused 1 'No space left' sbatch --wrap 'touch ghost'
    refused 1 'No space left' scancel "$running"
    expect "$running RUNNING"$'\n'"$next PENDING" squeue -h -S i -o '%i %T'
    expect 'RUNNING|0:0' outcome "$running"
    expect mended sinfo -h -n n1 -o %f
    open_gate finish
    eventually test -s result
    restart
    refused 1 'No space left' sbatch --wrap 'touch ghost'
    expect PENDING squeue -h -j "$next" -o %T

    rm "$CLUSTER/state/filler"
    timeout "$PATIENCE" drover wait "$running" "$next"
    expect $((next + 1)) submit --hold --wrap true
    restart
    expect $((next + 1)) squeue -h -o %i
    [[ ! -e ghost ]]
}
