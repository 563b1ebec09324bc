# One controller, with its store in SQLite.
# shellcheck source=tests/upgrade/upgrade.bash
. "$TESTS/upgrade/upgrade.bash"

store=first
store_config() { echo "StateSaveLocation=$PWD/$store"; }

cluster_start() { hosts_create && mpi_programs_build; }
cluster_stop() { :; }

test_the_controller_goes_first_and_an_old_backup_restores() {
    upgrade head n1 login n2
    controllers_stop
    store=restored backup_restore new
}

test_the_agents_go_first_and_the_way_back_is_the_backup() {
    upgrade login n2 n1 head
    controllers_stop
    released_controller_refuses
    store=restored backup_restore old
}
