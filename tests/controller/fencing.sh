# A leader that has lost the lease changes nothing, and the cluster outlasts its database.
# shellcheck source=tests/harness/standbys.bash
. "$TESTS/harness/standbys.bash"

is_leader() { [[ $(leader) == "$1" ]]; }
is_blocked() { expect 1 sql drover "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'relation'"; }

test_a_leader_that_pauses_within_a_transaction_changes_nothing() {
    local old new pid held blocker ghost canceller job
    old=$(leader) new=$(standby) pid=$(daemon_pid controller)
    held=$(submit --hold --wrap true)

    # The leader is caught while it stores a job, and a cancellation waits in its socket.
    gate locked unlock
    postgres_run psql -qX -h "$POSTGRES" -U drover -c 'BEGIN; LOCK content' \
        -c "\\! echo >$PWD/locked; cat $PWD/unlock" -c COMMIT drover &
    blocker=$!
    await_gate locked
    DROVER_RUN_DIR=$LAB/$old/run sbatch -J ghost --wrap 'touch haunted' &
    ghost=$!
    eventually is_blocked
    kill -STOP "$pid"
    open_gate unlock
    wait $blocker
    DROVER_RUN_DIR=$LAB/$old/run scancel "$held" &
    canceller=$!

    eventually is_leader "$new"
    eventually squeue
    job=$(submit -J real --wrap true)
    await_end "$job"
    kill -CONT "$pid"
    await_health
    kill $ghost 2>/dev/null || true
    ! wait $ghost || fail 'the old leader acknowledged a job'
    ! wait $canceller || fail 'the old leader acknowledged a cancellation'

    expect "$new" leader
    expect "$pid" daemon_pid "$old"
    expect PENDING field "$held" JobState
    expect 'real|COMPLETED' sacct -nXP -j "$job" -o jobname,state
    expect '' sacct -nX --name ghost
    [[ ! -e haunted ]]
}

test_a_database_that_refuses_writes_still_answers() {
    local old job
    old=$(leader) job=$(submit --hold --wrap true)
    sql drover 'ALTER TABLE job ADD CONSTRAINT no_room CHECK (false) NOT VALID;
        ALTER TABLE ballast ADD CONSTRAINT no_room CHECK (false) NOT VALID'
    refused 1 no_room env DROVER_RUN_DIR="$LAB/$old/run" sbatch --wrap true
    eventually expect "$job" squeue -h -o %i
    sql drover 'ALTER TABLE job DROP CONSTRAINT no_room; ALTER TABLE ballast DROP CONSTRAINT no_room'
    eventually scontrol release "$job"
    await_end "$job"
    expect 'COMPLETED|0:0' outcome "$job"
}

test_jobs_outlast_a_crash_of_the_database() {
    local job
    gate began ends ended
    job=$(submit --wrap 'echo ran >>runs; echo >began; read -r _ <ends; echo >ended; exit 3')
    await_gate began
    postgres_stop immediate
    open_gate ends
    await_gate ended
    postgres_start
    await_health
    await_end "$job"
    expect 'FAILED|3:0' outcome "$job"
    expect ran cat runs
}
