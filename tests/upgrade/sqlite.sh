# One controller, with its store in SQLite.
# shellcheck disable=SC2016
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

    # A second try is not taken for a lost store.
    programs_install head new
    daemon_stop head
    daemon_start head
    await_health
    ada sbatch -W --wrap true
}

long_listings_show() {
    sacctmgr -nP show association format=account,user,parentname
    sshare -anP -o account,user,rawshares
    sacct -nP -j "$stepper" -o jobid,jobname,state
    squeue -hr -j "$scattered" -o %i
    sacct -nXP --array -j "$scattered" -o jobid,state
}

# Those that take several pages or slices, through an old agent.
test_long_answers_cross_between_versions() {
    local version stepper scattered array first
    released_cluster_start
    for first in 1 2 3; do with old manage add account "$(seq -s, -f "project-$first-%g" 4000)"; done
    stepper=$(with old submit -J "$(seq -s- 60)" --wrap 'for _ in $(seq 400); do srun -J $SLURM_JOB_NAME true; done')
    scattered=$(with old submit --hold -a 1-20000:7 --wrap true)
    with old await_end "$stepper"
    with old long_listings_show >listed
    with new long_listings_show | cmp - listed

    programs_install head new
    daemon_stop head
    daemon_start head
    await_health
    for version in old new; do
        with $version long_listings_show | cmp - listed
        array=$(with $version submit --hold -a 1-6000 --wrap true)
        with $version scancel "${array}_[1-6000:2]"
        with $version squeue -hr -j "$array" -o %K | cmp - <(seq 2 2 6000)
        with $version scontrol update job="${array}_[2-6000:4]" Nice=5
        expect 1500 grep -cx 5 <(with $version squeue -hr -j "$array" -o %y)
    done
}
