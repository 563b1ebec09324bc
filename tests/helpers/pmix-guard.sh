# Only a step's own user reaches its MPI servers.
# shellcheck disable=SC2016

# shellcheck source=tests/harness/mpi.bash
. "$TESTS/harness/mpi.bash"

# step_hold [OPTION...]: starts a step of ada's on n1, whose ranks join once the gate "go" opens.
step_hold() {
    programs_build
    gate up go
    ada srun -w n1 -n2 "$@" sh -c 'if [ $SLURM_PROCID = 0 ]; then
        echo $PPID ${PMIX_SERVER_URI4##*:} $PMIX_SERVER_TMPDIR ${PMI_PORT##*:} >facts; echo >up; read -r _ <go; fi
        [ $SLURM_PROCID = 0 ] && touch started || until [ -e started ]; do sleep 0.01; done
        exec "$0"' "$LAB/openmpi" >out 2>&1 &
    step=$!
    await_gate up
    read -r shepherd port directory pmi_port <facts
}

step_finish() {
    open_gate go
    wait "$step"
    expect 'n1:2 n1:2' cat out
}

# The server would wait for a greeting, so only a refusal ends this.
is_hung_up_on() { on n1 as "$1" timeout "$PATIENCE" bash -c "cat </dev/tcp/127.0.0.1/$port"; }
servers() { pgrep -c -P "$shepherd" drover-pmi || true; }

test_another_user_is_hung_up_on_and_starts_no_server() {
    step_hold
    is_hung_up_on bob
    is_hung_up_on root
    port=$pmi_port is_hung_up_on bob
    expect 0 servers
    expect_match 'refused a connection from uid 4102' cat "$LAB/n1.log"
    step_finish
}

test_a_connection_that_was_closed_before_it_was_checked_has_no_owner() {
    step_hold
    kill -STOP "$shepherd"
    on n1 as ada bash -c "echo hello >/dev/tcp/127.0.0.1/$port"
    kill -CONT "$shepherd"
    is_hung_up_on bob
    expect 0 servers
    step_finish
}

test_a_running_server_has_no_port_and_its_files_are_private() {
    step_hold --mpi=pmix
    expect 1 servers
    is_hung_up_on bob
    on n1 ss -Hltnp >listeners
    expect_match ":$port .*drover-shepherd" cat listeners
    refused 1 '^$' grep drover-pmix listeners
    refused 2 'Permission denied' as bob ls "$directory"
    step_finish
}

test_the_files_of_a_killed_shepherd_are_removed_and_no_others() {
    step_hold --mpi=pmix
    gate other
    on n1 as ada srun -w n2 --mpi=pmix sh -c 'echo $PPID $PMIX_SERVER_TMPDIR >other; sleep 600' 2>/dev/null &
    local doomed its_directory
    read -r doomed its_directory <other
    kill -KILL "$doomed"
    eventually test ! -e "$its_directory"
    test -d "$directory"
    step_finish
}
