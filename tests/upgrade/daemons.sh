# Daemons and the key are replaced one at a time, under running jobs.
# shellcheck source=tests/harness/hosts.bash
. "$TESTS/harness/hosts.bash"

RAW_PEER=${RAW_PEER:-$TESTS/../build/release/tests/harness/raw-peer}

# The daemons run from a folder in which they can be replaced.
PATH=$LAB/programs:$PATH
programs_install() {
    mkdir -p "$LAB/programs"
    cp --remove-destination "$DROVER_BIN"/drover-{controller,agent,shepherd} "$LAB/programs"
    cp -sn "$DROVER_BIN"/drover-* "$LAB/programs" || true
}
programs_install

# Each host has a key file of its own.
key() { if [[ $1 == head ]]; then echo "$LAB/etc/cluster.key"; else echo "$LAB/$1/cluster.key"; fi; }

agent_start() {
    [[ -e $(key "$1") ]] || cp -p "$(key head)" "$(key "$1")"
    on "$1" setsid --fork drover-agent --controller head --key "$(key "$1")" \
        --spool-dir "$LAB/$1/spool" --run-dir "$LAB/$1/run" </dev/null >>"$LAB/$1.log" 2>&1
}

restart() {
    local pid command
    pid=$(daemon_pid "${1/head/controller}")
    mapfile -d '' command <"/proc/$pid/cmdline"
    kill -TERM "$pid"
    eventually is_dead "$pid"
    on "$1" setsid --fork "${command[@]}" </dev/null >>"$LAB/$1.log" 2>&1
}

# Every link carries something: from each agent to the controller, and between the agents.
links_work() { eventually expect 'n1 n2' words on n1 sh -c 'timeout 5 srun -N2 hostname | sort'; }

work_begin() {
    gate began0 began1 ends0 ends1
    # shellcheck disable=SC2016
    job=$(submit -N2 -o out --wrap 'srun sh -c "echo a; echo >began\$SLURM_PROCID; read -r _ <ends\$SLURM_PROCID; echo b"')
    await_gate began0
    await_gate began1
}

work_end() {
    open_gate ends0
    open_gate ends1
    await_end "$job"
    expect 'COMPLETED|0:0' outcome "$job"
    expect 'a a b b' words sort out
}

test_daemons_are_replaced_in_any_order() {
    local order host
    work_begin
    for order in 'head n1 n2' 'n2 n1 head'; do
        programs_install
        for host in $order; do
            restart "$host"
            links_work
        done
    done
    work_end
}

test_the_key_is_rotated() {
    local host
    work_begin
    cp -p "$(key head)" retired.key
    (umask 077 && head -c 64 /dev/urandom >fresh.key)
    for host in n1 head n2; do cp -p fresh.key "$(key $host).new"; done
    for host in n2 head n1; do
        ln "$(key $host)" "$(key $host).old"
        mv "$(key $host).new" "$(key $host)"
        # A link is made afresh between a host that has changed and one that has not.
        [[ $host != n2 ]] || restart n2
        links_work
    done
    expect welcomed on head "$RAW_PEER" agent 6817 retired.key 1

    for host in head n1 n2; do rm "$(key $host).old"; done
    expect_match 'handshake failed' on head "$RAW_PEER" agent 6817 retired.key 1
    links_work
    eventually grep "link to n1 .*: the link's key was retired" "$LAB/head.log"
    work_end
}

test_an_agent_that_is_too_old_is_refused() {
    local refusal='the agent of a login host runs Drover 9.9-other, with protocol 0, which is too old'
    expect_match "$refusal" on head "$RAW_PEER" agent 6817 "$(key head)" 0
    eventually grep "refused the agent at .*127.0.0.1: $refusal" "$LAB/head.log"
    expect welcomed on head "$RAW_PEER" agent 6817 "$(key head)" 1000
}

test_a_controller_that_is_too_old_is_refused() {
    local agent controller
    drover-agent --relay-only --controller 127.0.0.1:7000 --key "$(key head)" --run-dir run 2>agent.out &
    agent=$!
    timeout "$PATIENCE" "$RAW_PEER" controller 7000 "$(key head)" 0
    eventually grep '127.0.0.1 port 7000, .*: the controller runs Drover 9.9-other, with protocol 0, which is too old' agent.out
    timeout "$PATIENCE" "$RAW_PEER" controller 7000 "$(key head)" 1000 &
    controller=$!
    eventually grep 'linked to the controller' agent.out
    kill $agent
    wait $agent
    wait $controller
}
