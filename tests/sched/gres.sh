# GPUs and other generic resources, from the request to the allocation.

config() {
    cat >"$LAB/gres.conf" <<'END'
NodeName=a[1-2] Name=gpu Type=a100 File=/dev/tty[10-11] Cores=0-3
NodeName=a[1-2] Name=gpu Type=a100 File=/dev/tty[12-13] Cores=4-7
NodeName=mixed Name=gpu Type=v100 File=/dev/tty10
NodeName=mixed Name=gpu Type=t4 File=/dev/tty[11-12]
NodeName=short Name=gpu File=/dev/tty10
END
    cat <<'END'
ClusterName=test
KillWait=1
DefMemPerCPU=100
GresTypes=gpu,scratch,fast
AccountingStorageTRES=gres/gpu,gres/gpu:a100,gres/scratch
NodeName=DEFAULT Sockets=2 CoresPerSocket=4 RealMemory=8000
NodeName=a[1-2] Gres=gpu:a100:4
NodeName=mixed Gres=gpu:t4:2,gpu:v100:1,scratch:4K,fast:no_consume:1
NodeName=short Gres=gpu:2
NodeName=spec CoreSpecCount=3
PartitionName=spec Nodes=spec
PartitionName=main Nodes=a[1-2],mixed,spec Default=YES
PartitionName=tuned Nodes=a[1-2] DefCpuPerGPU=3 DefMemPerGPU=700
END
}

# held OPTION...: starts a job, and prints what it holds on each node.
held() {
    local job
    job=$(occupy "$@")
    scontrol -d show job "$job" | sed -n 's/^ *Nodes=//p'
}

test_gres_help_lists_the_types() {
    expect_match '^Valid gres options are:.gpu\[.*scratch\[' srun --gres=help
}

test_tracked_resources_are_listed_and_reported() {
    expect_match 'pages\|\|8.gres\|gpu\|1001.gres\|gpu:a100\|1002' sacctmgr -nP show tres
    local job seconds
    job=$(submit -o /dev/null -w a1 --gpus=3 --wrap 'sleep 1')
    await_end "$job"
    seconds=$(sacct -nXP -j "$job" -o elapsedraw)
    sreport -nP -T gres/gpu,gres/scratch -t seconds cluster utilization start=now-1hours \
        end=now+1hours format=tresname,allocated >report
    (($(sed -n 's,^gres/gpu|,,p' report) >= 3 * seconds))
    expect_match '^gres/scratch\|' tail -1 report
}

test_jobs_get_different_gpus_and_the_cpus_near_them() {
    expect 'a1 CPU_IDs=0-2 Mem=300 GRES=gpu:a100:1(IDX:0)' held -w a1 -c3 --gres=gpu
    expect 'a1 CPU_IDs=4-5 Mem=200 GRES=gpu:a100:1(IDX:2)' held -w a1 -c2 --gpus=1
    expect 'gpu:a100:2(IDX:0,2)|' sinfo -h -n a1 -p main -O 'gresused:|'
    expect_match 'AllocTRES=cpu=5,mem=500M,gres/gpu=2,gres/gpu:a100=2' scontrol show node a1

    bound=$(stay -w a1 -c3 --gpus=1 --gres-flags=enforce-binding)
    eventually expect Resources squeue -h -j "$bound" -o %r
    scancel "$bound"
    expect 'a1 CPU_IDs=3,6-7 Mem=300 GRES=gpu:a100:1(IDX:3)' held -w a1 -c3 --gpus=1
}

test_a_total_takes_few_nodes() {
    held -w a1 --gpus=1 >/dev/null
    expect 'a2 CPU_IDs=0 Mem=100 GRES=gpu:a100:4(IDX:0-3)' held --gpus=4
    expect_match $'^a1 .*GRES=gpu:a100:3\\(IDX:1-3\\)\nmixed .*v100:1.*t4:1' held --gpus=5
}

test_cpus_and_memory_follow_the_gpus() {
    expect 'a1 CPU_IDs=0-3 Mem=2048 GRES=gpu:a100:2(IDX:0-1)' held -w a1 -G2 --cpus-per-gpu=2 --mem-per-gpu=1G
    expect 'a2 CPU_IDs=0-5 Mem=1400 GRES=gpu:a100:2(IDX:0,2)' held -w a2 -p tuned --gres=gpu:2
}

test_sockets_and_whole_nodes() {
    expect_match 'GRES=gpu:a100:2\(IDX:0,2\)' held -w a1 --gpus-per-socket=1 --sockets-per-node=2
    expect_match 'GRES=gpu:a100:4\(IDX:0-3\)' held -w a2 --exclusive
}

test_types_and_counted_resources() {
    expect_match 'GRES=gpu:t4:2\(IDX:1-2\),scratch:3K,fast:0$' held --gres=gpu:t4:2,scratch:3k,fast
    expect_match 'GRES=gpu:v100:1\(IDX:0\),fast:0$' held --gres=fast --gpus-per-node=v100:1
    job=$(stay --gres=scratch:1025)
    eventually expect 'Resources gres/scratch:1025' squeue -h -j "$job" -o '%r %b'
    expect 'cpu=1,mem=100M,node=1,billing=1,gres/scratch=1025' field "$job" ReqTRES
}

test_backfill_keeps_gpus_for_a_waiting_job() {
    held -w a1 -t 60 --gpus=3 >/dev/null
    wide=$(stay -w a1 -N1 -t 30 --gpus=4)
    long=$(stay -w a1 -N1 -t 120 --gpus=1)
    short=$(stay -w a1 -t 20 --gpus=1)
    await_start "$short" "$(stay -w a1 -t 120)"
    expect $'PENDING\nPENDING' squeue -h -j "$wide,$long" -o %T
}

test_steps_divide_their_job() {
    gate left right
    cat >job <<'END'
#!/bin/sh
srun -n1 --exact --gpus=1 sh -c 'echo >left; read -r _ <right' &
srun -n1 --exact --gres=gpu:1 sh -c 'read -r _ <left; echo >right'
wait
srun -n1 --gres=none true
srun -n1 true
srun -n1 --gpus=3 true
END
    job=$(submit -w a1 -n2 --gpus=2 -o out job)
    await_end "$job"
    sacct -nP -j "$job" -o alloctres >tres
    expect 'gpu=2 gpu=2 gpu=1 gpu=1 gpu=2' words grep -o 'gpu=[0-9]' tres
    expect_match 'asks for gpu:3, and on a1 the job has gpu:a100:2' cat out
}

test_refusals_say_what_there_is() {
    refused 1 'gpu:h100:1 on a node.* is gpu:a100:4 or gpu:v100:1,gpu:t4:2' sbatch --gres=gpu:h100 --wrap true
    refused 1 '12 GPUs.*can give it 11' sbatch --gpus=12 --wrap true
    refused 1 'this cluster has gpu,scratch,fast' sbatch --gres=fpga --wrap true
    refused 1 'each node needs one' sbatch -N2 --gpus=1 --wrap true
    refused 1 'come to 2 tasks, and it asks for 3' sbatch -n3 --gpus=4 --gpus-per-task=2 --wrap true
    refused 1 'for a job that asks for GPUs' sbatch --mem-per-gpu=1G --wrap true
    refused 1 'is not \[TYPE:\]COUNT' sbatch --gpus=many --wrap true
    refused 1 'is not NAME' sbatch --gres=gpu:99999999999999999999 --wrap true
    expect_match 'GRES=$' held --gpus=0 --gres=none
}

test_a_node_that_lacks_devices_is_drained() {
    expect_match 'Reason=gres/gpu count reported lower than configured' scontrol show node short
}

test_the_systems_cores_are_kept_from_jobs() {
    expect_match 'CPUEfctv=5 .*CoreSpecCount=3 CPUSpecList=3,6-7' scontrol show node spec
    refused 1 'the most on spec is 5' sbatch -w spec -c6 --wrap true
    refused 1 'asks for 6 tasks.* 5' sbatch -p spec -n6 --wrap true
    expect 'spec CPU_IDs=0-2,4-5 Mem=500 GRES=' held -w spec --exclusive
}
