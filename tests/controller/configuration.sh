# slurm.conf in a running cluster.

setting() { scontrol show config | sed -n "s/^$1 *= //p"; }

edit() {
    config_add "$@"
    trap 'rm -f "$LAB/cgroup.conf"; config_restore' EXIT
}

test_settings_have_slurms_spellings() {
    expect test setting ClusterName
    expect '1 sec' setting KillWait
    expect '300 sec' setting MinJobAge
    expect '30 sec' setting SchedulerTimeSlice
}

test_reconfigure_reads_included_files() {
    printf 'NodeSet=large Feature=big\r\npartitionname=late \\\r\n  Nodes=large MaxTime=5\r\n' >late.conf
    edit "Include $PWD/*.conf" MinJobAge=60
    scontrol reconfigure
    expect '60 sec' setting MinJobAge
    expect 'n[3-4] 5:00' sinfo -h -p late -o '%N %l'
    sbatch --wait -p late --wrap true
}

test_a_bad_reconfigure_changes_nothing() {
    edit MinJobAge=60 'PartitionName=late Nodes=n1 MaxTme=5'
    refused 1 'slurm.conf:11: MaxTme: .*did you mean MaxTime' scontrol reconfigure
    edit MinJobAge=60 SuspendProgram=/bin/true
    refused 1 'slurm.conf:11: SuspendProgram is not supported' scontrol reconfigure
    edit MinJobAge=60
    echo ConstrainCores=perhaps >"$LAB/cgroup.conf"
    refused 1 'cgroup.conf:1: ConstrainCores' scontrol reconfigure

    expect '300 sec' setting MinJobAge
    expect $'main*\nshort' sinfo -h -o %P
    sbatch --wait --wrap true
}

test_a_partition_update_lasts_until_the_file_is_read() {
    refused 1 'no node "n9"' scontrol update PartitionName=short MaxTime=20 Nodes=n9
    expect '30:00' sinfo -h -p short -o %l
    scontrol update PartitionName=short MaxTime=20
    expect '20:00' sinfo -h -p short -o %l
    scontrol reconfigure
    expect '30:00' sinfo -h -p short -o %l
}

test_up_starts_the_agent_of_a_new_node() {
    edit 'NodeName=n5 CPUs=1 RealMemory=500' 'PartitionName=new Nodes=n5'
    scontrol reconfigure
    drover up --dir "$CLUSTER"
    expect idle sinfo -h -n n5 -p new -o %T
}

test_a_partition_may_keep_its_state() {
    config_apply ReconfigFlags=KeepPartState 'PartitionName=users Nodes=n1'
    scontrol update PartitionName=users State=DRAIN MaxTime=5
    scontrol reconfigure
    expect 'drain infinite' sinfo -h -p users -o '%a %l'
}
