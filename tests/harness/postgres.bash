# A PostgreSQL server of the test's own, in $LAB/postgres. Any user may call these; under root, the
# server runs as nobody.

POSTGRES=$LAB/postgres

postgres_run() {
    local bin as_nobody=()
    bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
    ((EUID != 0)) || as_nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)
    (cd "$POSTGRES" && PATH=$bin:$PATH "${as_nobody[@]}" "$@")
}

# postgres_create ADDRESS: makes and starts it, on its socket and on that address, unless it is empty.
postgres_create() {
    mkdir -p "$POSTGRES"
    ((EUID != 0)) || chown 65534 "$POSTGRES"
    postgres_run initdb --no-sync --auth trust --username drover data >/dev/null || return
    echo 'host all all samenet trust' >>"$POSTGRES/data/pg_hba.conf"
    # The machine does not crash in a test, so nothing need reach the disk.
    printf '%s\n' "listen_addresses = '$1'" "unix_socket_directories = '$POSTGRES'" 'fsync = off' \
        'shared_buffers = 16MB' 'dynamic_shared_memory_type = mmap' >>"$POSTGRES/data/postgresql.conf"
    postgres_start
}

postgres_start() { postgres_run pg_ctl --silent --pgdata data --log postgres.log start </dev/null; }
# postgres_stop fast|immediate: the second is as a crash.
postgres_stop() { postgres_run pg_ctl --silent --pgdata data --mode "$1" stop; }
postgres_pid() { head -n 1 "$POSTGRES/data/postmaster.pid"; }

# sql DATABASE TEXT: the bare result.
sql() { postgres_run psql -qAtX -v ON_ERROR_STOP=1 -h "$POSTGRES" -U drover "$1" -c "$2"; }

# database_create NAME: an empty one. database_url NAME: its StoreURL, by the socket.
database_create() { sql postgres "CREATE DATABASE $1"; }
database_url() { echo "postgresql://drover@/$1?host=$POSTGRES"; }
