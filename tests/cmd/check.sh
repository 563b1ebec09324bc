# drover check.

cluster_start() { :; }
cluster_stop() { :; }
queue_empty() { :; }

# site LINE...: writes a slurm.conf with these lines after the first three.
site() {
    lines ClusterName=Lab 'NodeName=c[01-04] Sockets=2 CoresPerSocket=8 RealMemory=64000' \
        'PartitionName=work Nodes=c[01-03] Default=YES MaxTime=2-0' "$@" >slurm.conf
}

says() { [[ $(drover check slurm.conf || :) == *"$1"* ]] || fail "no \"$1\" in: $(drover check slurm.conf 2>&1)"; }

test_a_site_that_works() {
    site 'NodeName=g1 CPUs=4 Gres=gpu:2' AuthType=auth/munge KillWait=5 ReturnToService=2
    expect_match 'Drover can run this configuration\.$' drover check .
    says 'Cluster lab has 5 nodes and 1 partition.'
    says 'c[01-04]: 16 CPUs (2:8:1), 64000 MiB'
    says 'work*: 3 nodes (c[01-03]), MaxTime 2-00:00:00'
    expect_match 'Works:.*KillWait.*No longer needed:.*AuthType.*Behaves differently:.*slurm.conf:7: ReturnToService=2' \
        drover check slurm.conf
    says 'g1: With no RealMemory'
    says 'g1: gres.conf names no files'
    says 'gpu is not in GresTypes'
}

test_silence_can_be_a_difference() {
    site
    says 'no ConstrainRAMSpace: '
    echo ConstrainRAMSpace=no >cgroup.conf
    [[ $(drover check .) != *'no ConstrainRAMSpace'* ]]
}

test_everything_unsupported_is_listed() {
    site SuspendProgram=/bin/true JobSubmitPlugins=lua,our_own SchedulerParameters=defre
    mkdir plugins
    echo 'include plugins/*.conf' >plugstack.conf
    lines '# Containers' 'required /lib/one.so a=b' 'optional two.so' >plugins/all.conf
    refused 1 'Unsupported:.*slurm.conf:4: SuspendProgram.*slurm.conf:5: JobSubmitPlugins=our_own' drover check .
    says 'did you mean defer?'
    says 'all.conf:2: SPANK plugin /lib/one.so is not supported'
    says 'all.conf:3: SPANK plugin two.so: It is not loaded.'
    says 'Cluster lab has 4 nodes'
}

test_unreadable_files() {
    refused 2 'cannot read absent.conf' drover check absent.conf
    : >slurm.conf
    refused 2 'has no settings' drover check .
    site 'KilWait=3'
    refused 2 'slurm.conf:4: .*did you mean KillWait' drover check .
    site 'PartitionName=p Nodes=c05'
    refused 2 'no node "c05"' drover check .
    site 'Include gone.conf'
    refused 2 'gone.conf' drover check .
}

test_files_that_have_aged() {
    site TopologyPlugin=topology/tree ControlMachine=head BackupController=spare FrontendName=head \
        AcctGatherProfileType=acct_gather_profile/hdf5
    says 'the network is taken as flat'
    echo 'SwitchName=top Nodes=c[01-09]' >topology.conf
    expect_match 'topology.conf:1: c\[05-09\]: no such nodes' drover check .
    says 'Of head,spare, only the first'
    expect_match 'not carried out:.*No profiles are written.*without what is not carried out\.$' drover check .
    : >topology.yaml
    refused 1 'topology.yaml is not supported' drover check .
}

test_traffic_that_would_not_be_counted() {
    site AcctGatherFilesystemType=acct_gather_filesystem/lustre AccountingStorageTRES=ic/sysfs \
        AcctGatherInterconnectType=acct_gather_interconnect/sysfs
    says 'fs/lustre is not counted until AccountingStorageTRES names it'
    says 'until acct_gather.conf gives SysfsInterfaces'
    echo 'SysfsInterfaces=eth0,../eth1' >acct_gather.conf
    refused 2 'acct_gather.conf:1: .*is not a name' drover check .
}

test_no_socket_is_opened() {
    site SlurmctldHost=head.invalid AccountingStorageHost=db.invalid 'NodeName=far NodeAddr=far.invalid'
    ASAN_OPTIONS=detect_leaks=0 strace -fqq -e trace=%network -o calls drover check . >/dev/null
    expect '' cat calls
}

test_spellings_of_older_releases() {
    site AccountingStorageEnforce=2 PrivateData=job,user MpiDefault=openmpi SwitchType=switch/generic \
        'NodeName=g1 Gres=gpu:1' 'PartitionName=same Nodes=c01 SelectTypeParameters=CR_Core_Memory'
    echo 'Name=gpu File=/dev/nvidia0 CPUs=[0-3]' >gres.conf
    expect_match 'Drover can run this configuration\.$' drover check .
}

test_what_slurm_reads_is_unsupported_and_not_unreadable() {
    site MaxArraySize=0 'NodeName=x State=EXTERNAL' 'PartitionName=other Nodes=c01 SelectTypeParameters=CR_Socket'
    echo AutoDetect=newer >gres.conf
    refused 1 'MaxArraySize is not.*State=EXTERNAL.*SelectTypeParameters is not.*AutoDetect=newer' drover check .
}

test_shards_need_gpus() {
    site 'NodeName=g1 Gres=gpu:2,shard:6'
    lines 'Name=gpu File=/dev/nvidia[0-1]' 'Name=shard Count=4 File=/dev/nvidia1' >gres.conf
    refused 2 '2 of its shards are of no GPU' drover check .
    echo 'Name=shard Count=2 File=/dev/nvidia0' >>gres.conf
    drover check . >/dev/null
    echo 'Name=shard Count=2 File=/dev/nvidia7' >>gres.conf
    refused 2 'shards of /dev/nvidia7, and no Name=gpu line' drover check .
}
