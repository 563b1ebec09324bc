# A leader and a standby, with their store in PostgreSQL.
# shellcheck source=tests/upgrade/upgrade.bash
. "$TESTS/upgrade/upgrade.bash"

controllers=(head spare)

store_config() {
    lines SlurmctldHost=spare "StoreURL=postgresql://drover@${host_address[database]}/$store" \
        "StateSaveLocation=$LAB/no-state"
}

cluster_start() { hosts_create && mpi_programs_build && postgres_create "${host_address[database]}"; }
cluster_stop() { postgres_stop fast; }

test_the_standby_then_the_leader_go_first_and_an_old_backup_restores() {
    local store=first
    database_create first
    upgrade spare head n1 login n2
    controllers_stop
    database_create restored
    store=restored backup_restore new
}

# The old standby takes over, and then has a new standby.
test_the_agents_go_first_and_then_the_leader() {
    local store=second
    database_create second
    upgrade n2 login n1 head spare
    controllers_stop
    released_controller_refuses
}
