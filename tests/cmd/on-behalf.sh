# Whoever acts for a user, or manages a user's job, gains none of that user's rights, and lends none.
# shellcheck disable=SC2016

config() {
    cat <<'END'
ClusterName=test
NodeName=n1 CPUs=4 RealMemory=1000
PartitionName=main Nodes=n1 Default=YES
PartitionName=near Nodes=n1 AllocNodes=head
PartitionName=far Nodes=n1 AllocNodes=elsewhere
END
}

# bob_is_managed_by_ada COMMAND...: the arguments of sacctmgr that make it so.
bob_is_managed_by_ada() {
    manage delete user ada,bob >/dev/null || true
    manage add account lab >/dev/null || true
    manage add user ada,bob Account=lab
    manage "$@"
}

managers_rights_check() {
    local job named change
    job=$(as bob sbatch --parsable -H -t 10 --wrap true)
    for change in WorkDir=/tmp StdIn=/tmp/in StdOut=/tmp/out StdErr=/tmp/err MailUser=ada JobName=../up; do
        refused 1 'only its owner or an administrator' as ada scontrol update JobId="$job" "$change"
        as bob scontrol update JobId="$job" "$change"
    done
    expect /tmp/out field "$job" StdOut
    as ada scontrol update JobId="$job" JobName=plain TimeLimit=5 Comment=seen
    expect 'plain 5:00 seen' squeue -h -j "$job" -o '%j %l %k'
    scontrol update JobId="$job" StdOut=/tmp/roots

    named=$(as bob sbatch --parsable -H -e %x --wrap true)
    refused 1 'named after it' as ada scontrol update JobId="$named" JobName=.bashrc
    as bob scontrol update JobId="$named" JobName=mine
}

test_an_operator_cannot_redirect_anothers_job() {
    needs_root
    bob_is_managed_by_ada modify user ada set AdminLevel=Operator
    managers_rights_check
}

test_a_coordinator_cannot_redirect_anothers_job() {
    needs_root
    bob_is_managed_by_ada add coordinator Account=lab Names=ada
    managers_rights_check
}

# script LINE...: a script with these directives, which prints SECRET.
script() { lines '#!/bin/sh' "$@" 'echo "[$SECRET]"' >job.sh; }

test_a_script_under_uid_opens_only_its_users_files() {
    needs_root
    local directive
    chmod 777 .
    printf 'SECRET=roots\0' | install -m 600 /dev/stdin variables
    echo n1 | install -m 600 /dev/stdin hosts
    for directive in '#SBATCH '{--export-file=variables,--nodefile=hosts,-w./hosts,-x./hosts} '#BSUB -m ./hosts'; do
        script "$directive"
        sbatch --uid=ada job.sh 2>said && fail "it obeyed $directive"
        [[ $directive == '#BSUB'* ]] || expect_match 'Permission denied' cat said
    done
    for directive in --export-file={3,/dev/stdin,/dev/fd/3}; do
        script "#SBATCH $directive"
        refused 1 'descriptor|Permission denied' sbatch --uid=ada job.sh 3<variables <variables
    done
    expect '' squeue -h

    script '#SBATCH --export-file=variables --nodefile=hosts'
    chown ada variables hosts
    sbatch -W -o own --uid=ada job.sh
    expect '[roots]' cat own
}

test_roots_own_options_still_open_roots_files() {
    needs_root
    chmod 777 .
    printf 'SECRET=given\0' | install -m 600 /dev/stdin variables
    echo n1 | install -m 600 /dev/stdin hosts
    lines '#!/bin/sh' '#SBATCH --export=ALL' 'echo "$SECRET [$WITHHELD]"' >job.sh
    WITHHELD=roots sbatch -W -o out --uid=ada --export-file=variables --nodefile=hosts job.sh
    expect 'given []' cat out
}

test_a_script_under_uid_chooses_no_user_or_group() {
    needs_root
    script '#SBATCH --gid=bob'
    refused 1 'gid belongs on the command line' sbatch --uid=ada job.sh
    script '#SBATCH --uid=root'
    expect 'ada ada' squeue -h -o '%u %g' -j "$(submit -H --uid=ada job.sh)"
    script '#SBATCH --nice=-5'
    refused 1 'takes an administrator' sbatch --uid=ada job.sh
    refused 1 'runs as its submitter' srun --uid=ada true
    refused 1 'runs as its submitter' salloc --uid=ada true
}

test_allocnodes_goes_by_the_host_that_the_daemon_knows() {
    needs_root
    local run
    disguised() { unshare --uts sh -c 'hostname elsewhere && exec "$@"' sh "$@"; }
    for run in "$CLUSTER/run" "$CLUSTER/nodes/n1/run"; do
        DROVER_RUN_DIR=$run refused 1 'only from elsewhere, and this one is from head' disguised sbatch -p far --wrap true
        expect head:0 field "$(DROVER_RUN_DIR=$run disguised sbatch --parsable -H -p near --wrap true)" AllocNode:Sid
    done
}

test_root_submits_for_another() {
    needs_root
    local job
    chmod 777 .
    lines '#!/bin/sh' 'id -un; id -gn' >private.sh
    chmod 600 private.sh
    sbatch -W -o own --uid=ada private.sh
    sbatch -W -o other --uid=ada --gid=bob private.sh
    expect 'ada ada ada bob' words cat own other
    refused 1 'only root' as ada sbatch --uid=bob --wrap true
    refused 1 'only root' as ada sbatch --gid=root --wrap true
    refused 1 'no user with the id 54321' sbatch --uid=54321 --wrap true
    job=$(as ada sbatch --parsable -H --uid=ada --wrap true)
    refused 1 'Invalid user id' scontrol --uid=bob release "$job"
    scontrol -u ada update job="$job" Comment=mine
}
