# The store holds the configuration in force, with what scontrol has changed.
# shellcheck disable=SC2016 # The dollars are sed's.

restart() { crash controller && revive && eventually scontrol ping; }
partitions() { sinfo -ah -o '%P %a %l %N' | sort; }
nodes() { sinfo -hN -p main -o '%N %f %w'; }

# config_edit SED_SCRIPT: changes slurm.conf until the test ends, but does not put it in force.
config_edit() {
    trap config_restore EXIT
    config | sed -E "$1" >"$LAB/slurm.conf"
}

changes_make() {
    config_edit ''
    scontrol update PartitionName=short State=DOWN MaxTime=20
    scontrol create PartitionName=course Nodes='n[2-3]' MaxTime=5
    scontrol update NodeName=n1 AvailableFeatures=patched Weight=7
}

test_changes_outlast_a_crash() {
    local job before
    changes_make
    job=$(submit -p short --wrap 'touch ran')
    before=$(scontrol show partitions && nodes)
    restart
    expect "$before" eval 'scontrol show partitions && nodes'
    sbatch --wait -p course -C big --wrap true
    expect n1 srun -C patched printenv SLURMD_NODENAME
    expect PartitionDown squeue -h -j "$job" -o %r
}

test_a_deleted_partition_stays_deleted() {
    config_edit '$a MinJobAge=60'
    scontrol delete PartitionName=short
    restart
    expect_match 'MinJobAge *= 60 sec' scontrol show config
    expect 'main*' sinfo -h -o %P
}

test_a_changed_file_undoes_only_the_keys_that_it_changes() {
    changes_make
    config_edit 's/MaxTime=30/MaxTime=40/; s/Features=fast,ssd/Features=fast/'
    restart
    expect "$(lines 'course up 5:00 n[2-3]' 'main* up 1-00:00:00 n[1-4]' 'short down 40:00 n[3-4]')" partitions
    expect 'n1 fast 7' eval 'nodes | head -n 1'
}

test_reconfigure_undoes_changes_subject_to_its_flags() {
    changes_make
    config_edit '$a ReconfigFlags=KeepPartInfo'
    scontrol reconfigure
    expect "$(lines 'course up 5:00 n[2-3]' 'main* up 1-00:00:00 n[1-4]' 'short down 20:00 n[3-4]')" partitions
    expect 'n1 fast,ssd 1' eval 'nodes | head -n 1'
    config_edit '$a ReconfigFlags=KeepPartState'
    scontrol reconfigure
    restart
    expect "$(lines 'main* up 1-00:00:00 n[1-4]' 'short down 30:00 n[3-4]')" partitions
    config_restore
    expect "$(lines 'main* up 1-00:00:00 n[1-4]' 'short up 30:00 n[3-4]')" partitions
}

test_a_state_in_the_file_does_not_undo_a_resume() {
    config_edit '$a DownNodes=n2 State=DRAIN Reason=new'
    scontrol reconfigure
    scontrol update NodeName=n2 State=RESUME
    restart
    expect n2 srun -w n2 printenv SLURMD_NODENAME
}

test_a_broken_file_leaves_the_stored_configuration_in_force() {
    local job
    job=$(occupy)
    config_edit '$a PartitionName="late'
    restart
    expect_match 'slurm.conf on .* is not in force.*slurm.conf:10: .*never closed' eval 'scontrol ping 2>&1'
    refused 1 'configuration: .*is not in force' drover doctor
    expect RUNNING squeue -h -j "$job" -o %T
    rm "$LAB/slurm.conf"
    restart
    sbatch --wait --wrap true
    config_restore
    expect 1 eval 'scontrol ping 2>&1 | wc -l'
}

test_a_file_that_is_empty_or_cut_short_is_not_applied() {
    config_edit d
    scontrol update PartitionName=short State=DOWN
    refused 1 'no NodeName line' scontrol reconfigure
    local script cause
    while IFS=: read -r script cause; do
        config_edit "$script"
        restart
        expect_match "not in force.*$cause" eval 'scontrol ping 2>&1'
        expect down sinfo -h -p short -o %a
    done <<'END'
d:no NodeName line
/^Partition/d:no PartitionName line
/=short/d:drops partition short, which scontrol has closed
/ClusterName/d:its ClusterName is cluster, not test
END
}

test_a_stale_file_ends_no_job_and_forgets_no_drain() {
    local job
    job=$(occupy -w n4 --no-requeue)
    scontrol update NodeName=n4 State=DRAIN Reason='bad DIMM'
    config_edit 's/n\[3-4\]/n3/; s/n\[1-4\]/n[1-3]/'
    restart
    expect_match 'not in force.*drops node n4, which still has jobs' eval 'scontrol ping 2>&1'
    expect RUNNING squeue -h -j "$job" -o %T

    scancel "$job"
    await_end "$job"
    restart
    expect 'n[1-3]' sinfo -h -p main -o %N
    restart
    config_restore
    expect 'bad DIMM' sinfo -h -p main -n n4 -o %E
    scontrol update NodeName=n4 State=RESUME
}

last_transactions() { sacctmgr -nP show transactions format=actor,action,where,info | tail -n "$1"; }

test_each_change_is_recorded_with_both_values() {
    local me
    me=$(id -un)
    config_edit 's/KillWait=1/KillWait=2/'
    scontrol update NodeName='n[1-2]' Weight=3
    expect "$me|Modify Nodes|n[1-2]|Weight=1->3" last_transactions 1
    scontrol update PartitionName=short State=DRAIN MaxTime=15
    expect "$me|Modify Partitions|short|MaxTime=00:30:00->00:15:00, State=UP->DRAIN" last_transactions 1
    scontrol reconfigure
    expect "$(lines "$me|Modify Configuration|slurm.conf|KillWait=1 sec->2 sec" \
        "$me|Modify Nodes|n[1-2]|Weight=3->1" \
        "$me|Modify Partitions|short|MaxTime=00:15:00->00:30:00, State=DRAIN->UP")" last_transactions 3
}
