# A second agent with a node's name, on a host of its own.
# shellcheck source=tests/harness/hosts.bash
. "$TESTS/harness/hosts.bash"

# twin_start HOST ADDRESS: a new host, whose agent calls itself n1.
twin_start() {
    host_address[$1]=$2
    host_create "$1"
    [[ ! ${CLONE:-} ]] || cp -a "$LAB/n1/spool" "$LAB/$1/spool"
    agent_start "$1" --node n1
}
twin_stop() {
    local pid
    pid=$(daemon_pid "$1")
    kill -QUIT "$pid"
    eventually is_dead "$pid"
}

job_start() {
    gate started finish
    job=$(submit -w n1 --wrap 'echo start >>starts; echo >started; read -r _ <finish')
    await_gate started
}
job_finish() {
    open_gate finish
    await_end "$job"
    expect COMPLETED sacct -nPXD -j "$job" -o state
    expect start cat starts
}

test_a_twin_is_refused_and_both_sides_say_why() {
    job_start
    twin_start twin 192.0.2.21
    eventually grep -q 'another agent, at .*192.0.2.11, is already node n1, and is alive' "$LAB/twin.log"
    grep -q 'refused the agent at .*192.0.2.21: another agent' "$LAB/head.log"
    expect_match 'A second agent claims its name.*192.0.2.21' drover why n1
    refused 1 'a second agent claims the name of n1' drover doctor
    job_finish
    twin_stop twin
}

test_a_clone_that_calls_first_after_a_restart_is_refused() {
    local real
    job_start
    real=$(daemon_pid n1)
    kill -STOP "$real"
    crash controller
    CLONE=yes twin_start clone 192.0.2.22
    # shellcheck disable=SC2154 # crash sets it.
    on head setsid --fork "${crashed_command[@]}" </dev/null >>"$LAB/head.log" 2>&1
    eventually grep -q 'is already node n1, and may still run its jobs' "$LAB/clone.log"
    kill -CONT "$real"
    eventually grep -q 'is already node n1, and is alive' "$LAB/clone.log"
    job_finish
    twin_stop clone
}

test_a_replacement_gets_in_while_the_old_link_lingers() {
    ip link set to-n1 nomaster
    twin_start spare 192.0.2.23
    eventually grep -q 'n1 registered from .*192.0.2.23' "$LAB/head.log"
    grep -q 'lost the link to n1 .* its host does not answer' "$LAB/head.log"
    expect spare on spare timeout "$PATIENCE" srun -w n1 hostname
    await_release
    twin_stop spare
    ip link set to-n1 master switch
}
