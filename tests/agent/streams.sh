# Steps' streams: every byte once, through a chain of agents that hold little and may die.

# shellcheck source=tests/harness/streams.bash
. "$TESTS/harness/streams.bash"

# Commands use n1's agent, and a width of 1 makes each tree a chain.
config() {
    cat <<'END'
ClusterName=test
SelectTypeParameters=CR_CPU
KillWait=1
TreeWidth=1
NodeName=n[1-5] CPUs=4 RealMemory=1000
PartitionName=main Nodes=ALL Default=YES
END
}

# raw_stream JOB STEP MODE: see raw_stream.c. The copy is for users who cannot reach the build.
raw_stream() {
    [[ -e $LAB/raw-stream ]] || cp "${RAW_STREAM:-$TESTS/../build/release/tests/harness/raw-stream}" "$LAB"
    "$LAB/raw-stream" "$CLUSTER/run" "$@"
}
export -f raw_stream
export CLUSTER

# daemons_are_small: no agent or shepherd has ever held much. A sanitizer keeps what was freed.
daemons_are_small() {
    ! grep -q libasan "/proc/$(daemon_pid n1)/maps" || return 0
    local pid peak
    for pid in $(pgrep -f "drover-(agent|shepherd) .*$CLUSTER"); do
        peak=$(awk '/^VmHWM/ {print $2}' "/proc/$pid/status" 2>/dev/null) || continue
        ((peak < 32768)) || fail "$(tr '\0' ' ' <"/proc/$pid/cmdline") has held $peak KiB" || return
    done
}

# echo_start MIB READER...: sends noise to a task on n2 and back through the reader, and compares it.
# The step then waits for echo_finish, so that its shepherd can be looked at.
echo_start() {
    gate echoed finish midway onward
    noise "$1" | srun -w n2 sh -c 'cat; echo >echoed; read -r _ <finish' | "${@:2}" | cmp - <(noise "$1") &
    echoing=$!
}

echo_finish() {
    PATIENCE=240 await_gate echoed
    daemons_are_small
    open_gate finish
    wait "$echoing"
}

# slowly MIB: lets every window fill, takes more than a daemon may hold in small reads, and is
# interrupted after so much in all.
slowly() {
    sleep 0.5
    dd bs=4k count=64M iflag=fullblock,count_bytes status=none
    interrupted $(($1 - 64))
}

agents_restart() {
    local node
    for node; do crash "$node"; revive; done
}

test_a_gibibyte_outlasts_a_slow_reader_and_the_death_of_every_agent() {
    echo_start 1024 slowly 512
    PATIENCE=240 await_gate midway
    daemons_are_small
    agents_restart n2 n1
    open_gate onward
    agents_restart n1 n2 n3 n4 n5 n2 n1
    echo_finish
}

test_a_stalled_step_leaves_its_link_to_others() {
    echo_start 16 interrupted
    await_gate midway
    expect "$(noise 16 | cksum)" srun -w n2 cksum < <(noise 16)
    open_gate onward
    echo_finish
}

test_input_reaches_every_node_of_a_deep_tree_as_its_agents_die() {
    gate midway onward
    noise 16 | interrupted | srun -N5 sh -c 'echo ready >&2; cksum' >sums 2>out &
    await_gate midway
    eventually expect 5 grep -c ready out
    agents_restart n3 n2
    open_gate onward
    wait $!
    local sum
    sum=$(noise 16 | cksum)
    expect "$(lines "$sum" "$sum" "$sum" "$sum" "$sum")" cat sums
}

test_a_dead_agent_is_routed_round() {
    gate go
    # shellcheck disable=SC2016
    srun -N5 sh -c 'echo ready; [ $SLURMD_NODENAME != n5 ] || { read -r _ <go; echo beyond; }' >out &
    eventually expect 5 grep -c ready out
    crash n3
    open_gate go
    eventually grep -q beyond out
    revive
    wait $!
}

test_a_node_that_does_not_answer_is_named() {
    local job agent
    job=$(submit -N3 -w 'n[1-3]' -o /dev/null --wrap 'sleep 600')
    await_start "$job"
    agent=$(daemon_pid n2)
    kill -STOP "$agent"
    srun --jobid="$job" -N3 true 2>complaint &
    eventually grep -q 'n2.*has not answered' complaint || { kill -CONT "$agent" && false; }
    kill -CONT "$agent"
    wait $!
}

test_only_the_owner_and_administrators_may_attach() {
    needs_root
    gate finish
    as ada srun -w n2 sh -c 'echo ready; read -r _ <finish; echo hers' >out &
    eventually grep -q ready out
    local job
    job=$(squeue -h -o %i)
    expect joined raw_stream "$job" 0 observe
    expect joined as ada bash -c "raw_stream $job 0 observe"
    refused 1 "job $job belongs to uid 4101, not 4102" as bob bash -c "raw_stream $job 0 observe"
    refused 1 "job $job belongs to uid 4101, not 4102" as bob bash -c "raw_stream $job 0 own"
    refused 1 "job $job belongs to uid 4101, not 0" raw_stream "$job" 0 own
    refused 1 'another command already has' as ada bash -c "raw_stream $job 0 own"
    refused 1 'is not running that step' raw_stream "$job" 1 observe
    open_gate finish
    wait $!
    expect "$(lines ready hers)" cat out
}

test_a_command_that_ignores_its_windows_fills_no_daemon() {
    gate started
    srun -w n2 sh -c 'echo >started; exec cat /dev/zero' >/dev/null 2>&1 &
    await_gate started
    expect joined raw_stream "$(squeue -h -o %i)" 0 misbehave
    daemons_are_small
}
