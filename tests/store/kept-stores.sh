# A store of each version of the schema still opens, with all that it held. See tests/stores.
# shellcheck source=tests/stores/sample.bash
. "$TESTS/stores/sample.bash"
# shellcheck source=tests/harness/postgres.bash
. "$TESTS/harness/postgres.bash"

# Each test starts controllers of its own, with no agents.
cluster_start() { postgres_create "" && drover init --dir "$LAB/etc"; }
cluster_stop() { postgres_stop fast; }
queue_empty() { :; }

# serve COMMAND...: runs it while a controller serves ./slurm.conf.
serve() {
    local controller status=0
    drover-controller --config slurm.conf --key "$LAB/etc/cluster.key" --run-dir run \
        --listen 127.0.0.3:16817 2>>controller.log &
    controller=$!
    DROVER_RUN_DIR=$PWD/run eventually squeue && DROVER_RUN_DIR=$PWD/run "$@" || status=$?
    kill $controller
    wait $controller && return $status
}

# folder_enter NAME [SQL_FILE]: a fresh folder, with that store.
folder_enter() {
    mkdir -p "$1/state"
    cd "$1" || return
    { config && echo "StateSaveLocation=$PWD/state"; } >slurm.conf
    (($# == 1)) || sqlite3 state/drover.db <"$2"
}

tables_of() { sqlite3 "$1/state/drover.db" 'PRAGMA user_version' 'SELECT sql FROM sqlite_master ORDER BY name'; }

test_each_version_opens_on_sqlite() {
    local version kept
    (folder_enter blank && serve true)
    for version in $(seq "$(tables_of blank | head -n 1)"); do
        kept=$TESTS/stores/version-$version
        (folder_enter "$version" "$kept.sql" && serve report | diff "$kept.txt" -)
        diff <(tables_of blank) <(tables_of "$version") ||
            fail "the tables of version $version have changed: see src/store/schema.h"
    done
}

test_each_version_opens_on_postgres() {
    local kept name
    for kept in "$TESTS"/stores/version-*.sql; do
        name=$(basename "$kept" .sql | tr - _)
        database_create "$name"
        (
            folder_enter "$name" "$kept"
            echo "StoreURL=$(database_url "$name")" >>slurm.conf
            drover move-store --config slurm.conf
            serve report | diff "${kept%.sql}.txt" -
        )
    done
}
