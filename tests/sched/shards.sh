# GPUs that jobs share as shards, and AMD's GPUs, which files in the test's own /sys stand for.
# shellcheck disable=SC2016

# amd_gpu NODE MINOR PRODUCT CHIP TARGET. No driver has major 60.
amd_gpu() {
    local node=/sys/class/kfd/kfd/topology/nodes/$1 card=/sys/class/drm/renderD$2/device
    mkdir -p "$node" "$card"
    lines 'cpu_cores_count 0' 'simd_count 416' 'device_id 29711' "drm_render_minor $2" \
        "gfx_target_version $5" >"$node/properties"
    echo "$4" >"$node/name"
    echo "$3" >"$card/product_name"
    mknod -m 666 "/dev/dri/renderD$2" c 60 "$2"
}

config() {
    lines 'NodeName=amd AutoDetect=rsmi' >"$LAB/gres.conf"
    lines ClusterName=test DefMemPerCPU=100 KillWait=1 GresTypes=gpu,shard \
        'NodeName=n1 CPUs=16 RealMemory=8000 Gres=gpu:2,shard:8' 'PartitionName=main Nodes=n1 Default=YES'
    ((EUID != 0)) || lines 'PartitionName=amd Nodes=amd' \
        'NodeName=amd CPUs=8 RealMemory=8000 Gres=gpu:gfx90a:1,gpu:mi100:1,shard:gfx90a:2'
}

if ((EUID == 0)); then
    mkdir "$LAB/dev"
    mount -t tmpfs -o mode=755 tmpfs "$LAB/dev"
    cp -a /dev/{null,zero,urandom,fd,stdin,stdout,stderr} "$LAB/dev"
    mkdir "$LAB/dev/dri"
    mount --bind "$LAB/dev" /dev
    mount -t tmpfs drivers /sys/class
    mkdir -p /sys/class/kfd/kfd/topology/nodes/0
    lines 'cpu_cores_count 8' 'simd_count 0' 'drm_render_minor 0' >/sys/class/kfd/kfd/topology/nodes/0/properties
    amd_gpu 1 129 'AMD Instinct MI100' arcturus 90008
    amd_gpu 2 128 'AMD Instinct MI210' aldebaran 90010
fi

REACH='for n in 128 129; do cat /dev/dri/renderD$n 2>&1 | grep -q permitted || echo $n; done
    echo $ROCR_VISIBLE_DEVICES ${CUDA_VISIBLE_DEVICES-none}'

# holder OPTION...: a job that runs until it is cancelled.
holder() { submit -o /dev/null -t 10 "$@" --wrap 'exec sleep 600'; }
used() { sinfo -h -n n1 -O GresUsed:80 | xargs; }

test_shards_fill_one_gpu_and_leave_the_other_whole() {
    await_start "$(holder --gres=shard:1)" "$(holder --gres=shard:2)"
    expect 'gpu:0(IDX:N/A),shard:3(IDX:0)' used
    whole=$(holder --gres=gpu:1)
    await_start "$whole"
    expect 'gpu:1(IDX:1),shard:3(IDX:0)' used
    waiting=$(holder --gres=shard:2)
    eventually expect Resources field "$waiting" Reason
    scancel "$whole"
    await_start "$waiting"
    expect 'gpu:0(IDX:N/A),shard:5(IDX:0-1)' used

    crash controller
    revive
    eventually expect 'gpu:0(IDX:N/A),shard:5(IDX:0-1)' used
    eventually expect Resources field "$(holder --gres=gpu:1)" Reason
}

test_backfill_keeps_a_gpu_from_later_shards() {
    first=$(holder --gres=shard:1)
    await_start "$first"
    both=$(holder --gres=gpu:2)
    long=$(holder --gres=shard:1 -t 60)
    await_start "$(holder --gres=shard:1 -t 1 -J short)"
    expect PENDING field "$long" JobState
    scancel "$first"
    scancel -n short
    await_start "$both"
    expect PENDING field "$long" JobState
}

test_a_job_and_its_steps_see_their_gpu() {
    await_start "$(holder --gres=gpu:1)"
    show='echo $SLURM_SHARDS_ON_NODE $CUDA_VISIBLE_DEVICES ${SLURM_GPUS_ON_NODE-none}'
    sbatch -Q --wait -o out --gres=shard:3 --wrap "$show; srun sh -c '$show'; srun --gres=shard:1 sh -c '$show'"
    expect "$(lines '3 1 none' '3 1 none' '1 1 none')" cat out
}

test_a_whole_node_has_its_gpus_or_the_shards_that_it_named() {
    expect 2 srun -Q --exclusive printenv SLURM_GPUS_ON_NODE
    expect 2 srun -Q --exclusive --gres=shard:2 printenv SLURM_SHARDS_ON_NODE
}

test_what_no_gpu_could_give() {
    refused 1 'shard:5' sbatch --gres=shard:5 --wrap true
    refused 1 'both GPUs and shards' sbatch --gres=shard:1,gpu:1 --wrap true
}

test_amd_gpus_are_detected_and_shards_follow_theirs() {
    needs_root
    expect '129 0 none' words srun -Q -p amd -G mi100:1 sh -c "$REACH"
    expect '128 0 none' words srun -Q -p amd --gres=shard:1 sh -c "$REACH"
}

test_listed_amd_gpus_are_numbered_in_the_drivers_order() {
    needs_root
    lines 'NodeName=amd Name=gpu Type=gfx90a File=/dev/dri/renderD128' \
        'NodeName=amd Name=gpu Type=mi100 File=/dev/dri/renderD129' >"$LAB/gres.conf"
    echo ConstrainDevices=no >"$LAB/cgroup.conf"
    scontrol reconfigure
    expect '128 129 0 none' words srun -Q -p amd -G mi100:1 sh -c "$REACH"
    expect '128 129 1 none' words srun -Q -p amd -G gfx90a:1 sh -c "$REACH"
}
