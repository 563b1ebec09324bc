# Keeps a store of today's schema here, as version-N.sql, and its report as version-N.txt:
#
#   tests/harness/run tests/stores/keep.sh
#
# shellcheck source=tests/stores/sample.bash
. "$TESTS/stores/sample.bash"

# The job takes nothing from this machine into the store.
plain_submit() {
    (cd /tmp && env -i PATH=/usr/bin:/bin DROVER_RUN_DIR="$DROVER_RUN_DIR" \
        bash -c 'exec -a sbatch "$@"' - "$DROVER_BIN/sbatch" --parsable --export=NIL -o /dev/null "$@")
}

workload_run() {
    sacctmgr -i add account physics MaxJobs=10
    sacctmgr -i add user root account=physics
    sacctmgr -i add qos urgent Priority=50
    await_end "$(plain_submit -J plain -A physics -t 10 --wrap true)"
    await_end "$(plain_submit -J failed -c 2 --wrap 'exit 3')"
    await_end "$(plain_submit -J array -a 7-8 --wrap true)"
    plain_submit -J held --hold -t 30 --wrap 'echo kept'
    plain_submit -J waits -d afterok:5 -a 1-3 --wrap true
    scontrol create reservation ReservationName=later StartTime=2090-01-01 Duration=60 Nodes=n1 Users=root
    scontrol update NodeName=n2 State=DRAIN Reason='a bad fan'
}

test_keep() {
    needs_root
    local version
    workload_run
    drover backup --state-dir "$CLUSTER/state" copy
    version=$(sqlite3 copy 'PRAGMA user_version')
    {
        echo "PRAGMA application_id = $(sqlite3 copy 'PRAGMA application_id');"
        echo "PRAGMA user_version = $version;"
        sqlite3 copy .dump
    } >"$TESTS/stores/version-$version.sql"
    report >"$TESTS/stores/version-$version.txt"
}
