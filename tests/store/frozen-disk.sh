# A commit to SQLite that waits on a frozen disk.
# shellcheck source=tests/harness/disks.bash
. "$TESTS/harness/disks.bash"
# shellcheck source=tests/harness/stalls.bash
. "$TESTS/harness/stalls.bash"

stall_begin() { touch frozen; }
stall_end() { rm frozen; }

test_queries_go_on_and_changes_are_refused() {
    trap 'rm -f frozen' EXIT
    controller_restart_with FROZEN_WHILE="$PWD/frozen"
    stall_outlast controller.log 'a disk that is frozen'
}

test_the_controller_can_still_be_stopped() {
    local pid
    trap 'rm -f frozen' EXIT
    controller_restart_with FROZEN_WHILE="$PWD/frozen"
    pid=$(daemon_pid controller)
    stall_begin
    refused 1 'in doubt' env DROVER_RUN_DIR="$CLUSTER/nodes/n1/run" sbatch --hold --wrap true
    kill -TERM "$pid"
    eventually is_dead "$pid"
    revive
    eventually srun true
}

# With nothing to read, the core cannot be rebuilt, and still has the job that was dropped.
test_no_id_is_given_for_a_job_behind_the_commit_that_waits() {
    local held
    trap 'rm -f frozen unreadable' EXIT
    controller_restart_with FROZEN_WHILE="$PWD/frozen" UNREADABLE_WHILE="$PWD/unreadable"
    held=$(submit --hold --wrap true)
    stall_begin
    scancel "$held" 2>/dev/null &
    eventually test -s frozen
    touch unreadable
    refused 1 'in doubt' sbatch -J behind --hold --wrap true
    rm unreadable
    stall_end
    eventually srun true
    expect '' sacct -nX --name behind
}
