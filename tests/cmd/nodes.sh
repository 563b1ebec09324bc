# scontrol's views and updates of nodes and partitions.

# keys 'KEY|KEY' ENTITY NAME: those words of the record, on one line.
keys() { scontrol show "${@:2}" | tr ' ' '\n' | grep -E "^($1)=" | paste -sd' '; }

state() { sinfo -h -n "$1" -o '%t %T %E'; }

test_show_node() {
    await_start "$(submit -w n3 -c3 --mem=700 --wrap 'exec sleep 300')"
    expect 'CPUAlloc=3 CPUTot=8 ActiveFeatures=big RealMemory=8000 AllocMem=700 State=MIXED' \
        keys 'CPUAlloc|CPUTot|ActiveFeatures|RealMemory|AllocMem|State' node n3
    expect 'Partitions=main,short CfgTRES=cpu=8,mem=8000M,billing=8 AllocTRES=cpu=3,mem=700M' \
        keys 'Partitions|CfgTRES|AllocTRES' node n3
    expect 'NodeName=n2 NodeName=n1' keys NodeName node n2,n1
    expect 4 grep -c . <(scontrol -o show nodes)
    refused 1 'NodeName=n1 .*Node n9 not found' scontrol show node n1,n9
}

test_show_partition() {
    expect 'Default=NO DefaultTime=00:10:00 MaxTime=00:30:00 Nodes=n[3-4] TotalCPUs=16' \
        keys 'Default|DefaultTime|MaxTime|Nodes|TotalCPUs' partition short
    expect DefMemPerNode=UNLIMITED keys 'DefMemPer.*' partition short
    # Open OnDemand fails on any word that is not KEY=value.
    expect_match $'^([A-Za-z]+=[^ \n]+[ \n]?)+$' scontrol -o show part
    refused 1 'Partition nowhere not found' scontrol show partition nowhere
}

test_show_config() {
    expect_match $'\nClusterName             = test\n' scontrol show config
    expect_match $'\nKillWait                = 1 sec\n' scontrol show config
}

test_a_drained_node_finishes_its_job_and_takes_no_other() {
    gate go
    local old new
    old=$(submit -w n2 --wrap 'read -r _ <go')
    await_start "$old"
    scontrol update State=DRAIN NodeName=n2 Reason='"bad disk"'
    expect 'drng draining bad disk' state n2
    expect State=MIXED+DRAIN keys State node n2
    new=$(submit -w n2 --wrap true)
    open_gate go
    await_end "$old"
    eventually expect 'drain drained bad disk' state n2
    expect_match "^bad disk +$(id -un) +[-0-9]+T[:0-9]+ n2$" sinfo -hR
    expect '0/3/1/4 0/24/8/32' sinfo -h -o '%F %C'
    expect PENDING squeue -h -j "$new" -o %T

    scontrol update NodeName=n2 State=RESUME
    await_end "$new"
    expect 'COMPLETED|0:0' outcome "$new"
    eventually expect 'idle idle none' state n2
}

test_down_and_fail() {
    scontrol update NodeName=n1 State=DOWN Reason=power
    scontrol update 'NodeName=n[3-4]' State=fail Reason=fan
    expect $'fan fail n[3-4]\npower down n1' sinfo -hR -o '%E %t %N'
    scontrol update 'NodeName=n[1,3-4]' State=RESUME
    scontrol update NodeName=ALL State=UNDRAIN
    expect 'idle n[1-4]' sinfo -h -o '%t %N'
}

test_a_comment_stays_text() {
    scontrol update NodeName=n1 Comment=$'x\n   State=DOWN'
    expect State=IDLE keys State node n1
    expect 1 grep -c . <(sinfo -h -n n1 -O comment)
    scontrol update NodeName=n1 Comment=
    expect '(null)' sinfo -h -O comment:0
}

test_new_features_and_weights_steer_jobs() {
    scontrol update NodeName=n4 AvailableFeatures=big,new ActiveFeatures=big,new Weight=0
    expect 'big,new 0' sinfo -h -n n4 -o '%f %w'
    sbatch -Q --wait -C new -o by-feature --wrap 'printenv SLURMD_NODENAME'
    sbatch -Q --wait -o by-weight --wrap 'printenv SLURMD_NODENAME'
    scontrol update NodeName=n4 Features=big Weight=1
    expect $'n4\nn4' cat by-feature by-weight
}

test_update_partition() {
    scontrol update MaxTime=15 PartitionName=short State=DOWN Nodes=n4 DefMemPerCPU=70
    expect DefMemPerCPU=70 keys 'DefMemPer.*' partition short
    expect 'down 15:00 n4' sinfo -h -p short -o '%a %l %N'
    scontrol update Partition=short MaxTime=30 State=UP 'Nodes=n[3-4]' DefMemPerCPU=100
    expect 'up 30:00 n[3-4]' sinfo -h -p short -o '%a %l %N'
}

test_bad_updates_change_nothing() {
    local before
    before=$(sinfo -N -o '%N %P %t %w %l')
    refused 1 'need a reason' scontrol update NodeName=n1 State=DRAIN
    refused 1 POWER_UP scontrol update NodeName=n1 State=POWER_UP
    refused 1 'not supported: Gres=gpu' scontrol update NodeName=n1 Weight=7 Gres=gpu
    refused 1 'Invalid Weight' scontrol update NodeName=n1 Weight=heavy
    refused 1 'No changes specified' scontrol update NodeName=n1
    refused 1 'slurm_update error: Invalid node name' scontrol update NodeName=n1,n9 Weight=7
    refused 1 'slurm_update error: Invalid node state' scontrol update NodeName=n1 State=RESUME
    refused 1 'slurm_update error: Invalid partition' scontrol update PartitionName=none MaxTime=5
    refused 1 Colour scontrol update PartitionName=short MaxTime=20 Colour=red
    expect "$before" sinfo -N -o '%N %P %t %w %l'
}

test_only_administrators_update() {
    needs_root
    refused 1 'slurm_update error: Invalid user id' as ada scontrol update NodeName=n2 State=DRAIN Reason=mine
    refused 1 'slurm_update error: Invalid user id' as ada scontrol update PartitionName=main State=DOWN
    expect 'up idle n[1-4]' sinfo -h -o '%a %t %N'
}
