# A commit to PostgreSQL that waits for a synchronous replica which has gone.
# shellcheck source=tests/harness/standbys.bash
. "$TESTS/harness/standbys.bash"
# shellcheck source=tests/harness/stalls.bash
. "$TESTS/harness/stalls.bash"

replicas_set() {
    sql drover "ALTER SYSTEM SET synchronous_standby_names = '$1'"
    sql drover 'SELECT pg_reload_conf()'
    eventually expect "$1" sql drover 'SHOW synchronous_standby_names'
}

# The setting reaches the server's processes one by one.
commits_wait() { ! postgres_run timeout 1 psql -qX -h "$POSTGRES" -U drover postgres -c "CREATE TABLE t$RANDOM ()"; }
stall_begin() { replicas_set absent && eventually commits_wait; }
stall_end() { replicas_set ''; }

test_queries_go_on_and_the_leader_stays() {
    local epoch
    trap stall_end EXIT
    epoch=$(sql drover 'SELECT epoch FROM drover_lease')
    stall_outlast "$LAB/$(leader).log" 'a synchronous replica'
    expect "$epoch" sql drover 'SELECT epoch FROM drover_lease'
}

test_a_standby_acknowledges_nothing_until_the_replica_is_back() {
    local old new
    trap stall_end EXIT
    old=$(leader) new=$(standby)
    stall_begin
    refused 1 'in doubt' sbatch --hold --wrap true
    crash "$old"
    eventually grep -q 'PostgreSQL has not answered.*synchronous replica' "$LAB/$new.log"
    stall_end
    controller_start "$old"
    await_health
}
