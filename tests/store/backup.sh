# The store is backed up, restored and moved, on SQLite and on PostgreSQL.
# shellcheck source=tests/harness/postgres.bash
. "$TESTS/harness/postgres.bash"

STATE=$CLUSTER/state

config() { lines ClusterName=test KillWait=1 SelectTypeParameters=CR_CPU 'NodeName=n1 CPUs=4' \
    'PartitionName=main Nodes=n1 Default=YES'; }

cluster_start() {
    config >"$LAB/slurm.conf"
    postgres_create "" && drover up --dir "$CLUSTER" --config "$LAB/slurm.conf" || return
    eval "$(drover env --dir "$CLUSTER")"
    address=$(grep -aoE '127.0.0.1:[0-9]+' "/proc/$(daemon_pid controller)/cmdline")
    key=$(find "$CLUSTER" -name '*.key')
}

cluster_stop() { drover down --dir "$CLUSTER" && postgres_stop fast; }

# controller OPTION...: this cluster's, in the foreground.
controller() { drover-controller --listen "$address" --key "$key" --run-dir "$CLUSTER/run" "$@"; }
controller_start() {
    controller "$@" </dev/null >>"$LAB/revived.log" 2>&1 &
    eventually squeue
}
on_sqlite() { controller_start --config "$LAB/slurm.conf" --state-dir "$STATE"; }

# config_for DATABASE: makes it, and DATABASE.conf.
config_for() {
    database_create "$1"
    { config && lines "StateSaveLocation=$STATE" "StoreURL=$(database_url "$1")"; } >"$LAB/$1.conf"
}

test_sqlite_does_not_load_libpq() {
    refused 1 '^$' grep libpq "/proc/$(daemon_pid controller)/maps"
}

test_the_store_behaves_the_same_on_postgres() {
    database_create unit
    STORE_URL=$(database_url unit) "${STORE_TEST:-$TESTS/../build/release/tests/store_store}"
}

test_a_restore_gives_no_id_again() {
    local ended held lost next
    ended=$(submit --wrap 'exit 3') held=$(submit --hold --wrap 'echo kept')
    await_end "$ended"
    drover backup --state-dir "$STATE" copy
    expect 600 stat -c %a copy
    refused 1 'copy exists, and is never replaced' drover backup --state-dir "$STATE" copy
    gate began
    lost=$(submit --wrap 'echo $$ >pid; echo >began; exec sleep 600')
    await_gate began

    refused 1 'stop the controller first' drover restore --state-dir "$STATE" copy
    crash controller
    refused 1 'drover.db exists' drover restore --state-dir "$STATE" copy
    mv "$STATE" damaged
    refused 1 "already has job $held" drover restore --state-dir "$STATE" --last-job-id "$ended" copy
    refused 1 'give --last-job-id' drover restore --state-dir "$STATE" damaged/drover.db
    expect_match "ids after $lost\\.$" drover restore --state-dir exact --last-job-id "$lost" copy
    drover restore --state-dir "$STATE" copy
    on_sqlite

    eventually is_dead "$(<pid)"
    next=$(submit --wrap true)
    ((next > lost)) || fail "job $next has an id that was used"
    scontrol release "$held"
    await_end "$held" "$next"
    expect kept cat "slurm-$held.out"
    expect 'FAILED|3:0' outcome "$ended"
}

test_a_damaged_store_is_refused() {
    local -a command=(drover-controller --config "$LAB/slurm.conf" --key "$key" --run-dir run --state-dir .
        --listen "127.0.0.2:${address#*:}")
    drover backup --state-dir "$STATE" copy
    head -c 8192 copy >drover.db
    refused 1 'drover.db is damaged .*drover restore' "${command[@]}"
    refused 1 'drover.db is damaged' drover restore --state-dir new --last-job-id 9999999 drover.db
    [[ ! -e new/drover.db ]]
    cp copy drover.db
    sqlite3 drover.db "UPDATE job SET record = x'ff', closed = 1 << 62"
    refused 1 'is damaged \(the record with id [0-9]+ cannot be read' "${command[@]}"
    sqlite3 drover.db 'DELETE FROM identity'
    refused 1 'is damaged \(it has no identity' "${command[@]}"
}

test_a_wrong_database_is_refused() {
    local -a command=(drover-controller --config slurm.conf --key "$key" --run-dir run
        --listen "127.0.0.2:${address#*:}")
    database_create other
    { config && lines StateSaveLocation=state "StoreURL=$(database_url other)"; } >slurm.conf
    sql other 'CREATE TABLE recipe ()'
    refused 1 "not a store of Drover's" "${command[@]}"
    sql other 'CREATE TABLE drover_schema AS SELECT 99::bigint AS version'
    refused 1 'has schema version 99, .* run the newer Drover' "${command[@]}"

    { config && echo StoreURL=postgresql://drover:secret@localhost/drover; } >slurm.conf
    refused 1 'put the password in a file' "${command[@]}"
    { config && lines StateSaveLocation=state SlurmctldHost=a SlurmctldHost=b; } >slurm.conf
    refused 1 'standbys need a store in PostgreSQL' "${command[@]}"
}

test_the_store_moves_to_postgres_under_a_running_job() {
    local job history
    config_for moved
    gate began ends
    job=$(submit --wrap 'echo ran >>runs; echo >began; read -r _ <ends')
    await_gate began
    history=$(sacct -XP -o jobid,state,submit,submitline)

    refused 1 'stop the controller first' drover move-store --config "$LAB/moved.conf"
    crash controller
    refused 1 'run .drover move-store' controller --config "$LAB/moved.conf"
    drover move-store --config "$LAB/moved.conf"
    refused 1 'was moved to PostgreSQL' controller --config "$LAB/slurm.conf" --state-dir "$STATE"
    controller_start --config "$LAB/moved.conf"

    expect "$history" sacct -XP -o jobid,state,submit,submitline
    open_gate ends
    await_end "$job"
    expect 'COMPLETED|0:0' outcome "$job"
    expect ran cat runs
    expect $((job + 1)) submit --wrap true
}

test_postgres_is_backed_up_and_restored() {
    local history lost
    await_end "$(submit --wrap true)"
    drover backup --config "$LAB/moved.conf" copy
    history=$(sacct -P -o jobid,submit,submitline)
    lost=$(submit --hold --wrap true)
    refused 1 'already holds a store' drover restore --config "$LAB/moved.conf" copy

    crash controller
    config_for restored
    drover restore --config "$LAB/restored.conf" copy
    controller_start --config "$LAB/restored.conf"
    expect "$history" sacct -P -o jobid,submit,submitline
    (($(submit --wrap true) > lost))
}
