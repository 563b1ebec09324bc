# GPUs are detected and sampled through a stand-in for NVML, whose faults harm nothing else.
# shellcheck disable=SC2016
# shellcheck source=tests/harness/staging.bash
. "$TESTS/harness/staging.bash"

# shellcheck source=tests/harness/nvml.bash
. "$TESTS/harness/nvml.bash"
lines '0 0 Display Card' '2 0 NVIDIA A100-SXM4' '1 0 NVIDIA A100-SXM4' >"$LAB/nvml/gpus"

config() {
    echo AutoDetect=nvml >"$LAB/gres.conf"
    cat <<'END'
ClusterName=test
DefMemPerCPU=100
KillWait=1
GresTypes=gpu
JobAcctGatherFrequency=task=1
NodeName=n1 CPUs=64 RealMemory=8000 Gres=gpu:a100:2
PartitionName=main Nodes=n1 Default=YES
END
}

REACH='for n in 0 1 2; do cat /dev/nvidia$n 2>&1 | grep -q permitted || echo nvidia$n; done; echo $CUDA_VISIBLE_DEVICES'

stage() { (cd "$LAB/nvml/faults" && touch "$@"); }
faults_are_spent() { [[ ! $(ls "$LAB/nvml/faults") ]]; }
# use MINOR PERCENT MIB: for a job, which then counts as using that GPU.
use() { echo "echo $1 \$\$ $2 $3 >>$LAB/nvml/uses"; }
so_far() { sstat -nP -j "$1" -o tresusageintot; }
helpers() { pgrep -f "^[^ ]*/drover-gpu " --ns $$ --nslist pid; }

test_detection_gives_each_gpu_its_file_and_leaves_the_spare_to_nobody() {
    needs_root
    expect 'nvidia2 0' words srun -Q -G1 sh -c "$REACH"
    expect 'nvidia1 nvidia2 0,1' words srun -Q -G2 sh -c "$REACH"
}

test_use_is_counted_for_the_step_that_made_it() {
    gate stop
    lines '1 1 99 9999' >"$LAB/nvml/uses" # Not the job's.
    lines '#!/bin/sh' "$(use 1 30 1000)" "$(use 2 50 24)" 'read -r _ <stop' >task
    chmod +x task
    job=$(submit -n2 -G2 --wrap "$(use 2 0 300); srun -n1 ./task; srun -n1 --gres=none true")
    eventually expect_match 'gres/gpumem=1G,gres/gpuutil=80,mem=' so_far "$job.0"
    expect_match 'gres/gpumem=300M,gres/gpuutil=0,' so_far "$job.batch"
    open_gate stop
    await_end "$job"
    expect 'gpumem=300M gpuutil=0 gpumem=1G gpuutil=80' \
        eval "sacct -nP -j $job -o tresusageinmax | grep -oE 'gpu[a-z]+=[^,]+' | xargs"
}

test_the_busiest_task_is_the_peak() {
    lines '#!/bin/sh' "$(use 2 '$((30 + SLURM_PROCID))' '$((200 - SLURM_PROCID))')" 'exec sleep 300' >task
    chmod +x task
    job=$(submit -n2 -G1 --wrap 'srun ./task')
    eventually expect_match 'gres/gpumem=399M,gres/gpuutil=61,' so_far "$job.0"
    scancel "$job"
    await_end "$job"
    expect_match '^gres/gpumem=200M,gres/gpuutil=31,mem=' sacct -nP -j "$job.0" -o tresusageinmax
}

test_a_crash_a_corrupt_heap_and_a_hang_each_cost_one_sample() {
    gate start stop
    stage crash corrupt refuse
    job=$(submit -G1 --wrap "read -r _ <start; $(use 2 70 512); read -r _ <stop")
    eventually faults_are_spent
    stage hang
    eventually faults_are_spent
    open_gate start
    eventually expect_match 'gpumem=512M,gres/gpuutil=70' so_far "$job.batch"
    open_gate stop
    await_end "$job"
    expect 'COMPLETED|0:0' outcome "$job"
    expect_match 'n1 lost [4-9] of [0-9]+ samples of GPU use.*drover-gpu hung in NVML' why "$job"
    expect idle sinfo -h -o %T
}

test_a_job_ends_while_nvml_hangs() {
    stage hang
    job=$(submit -G1 --wrap 'exec sleep 300')
    eventually faults_are_spent
    scancel "$job"
    await_end "$job"
    eventually expect idle sinfo -h -o %T
    eventually refused 1 '^$' helpers
}

# Leaves $job with its launch lost, and both daemons restarted with these faults of NVML.
launch_lose() {
    kill -STOP "$(daemon_pid n1)"
    job=$(submit -G1 -o out --wrap "$REACH")
    await_start "$job"
    crash controller
    revive
    crash n1
    stage "$@"
    revive
    eventually faults_are_spent
}

test_a_repeated_launch_waits_out_a_hung_detection() {
    needs_root
    launch_lose hang
    eventually expect_match 'starts no job until it has detected its GPUs' why n1
    [[ ! -e out ]]
    kill -KILL "$(helpers)"
    await_end "$job"
    expect 'nvidia2 0' words cat out
}

test_a_repeated_launch_does_not_run_without_its_gpu() {
    # The settings that answer its first report start a second detection.
    launch_lose refuse{1..6}
    eventually expect_match 'requeued: n1: it was given GPU 0, which NVML has not found' why "$job"
    [[ ! -e out ]]
    scontrol reconfigure
    eventually eval 'scontrol update nodename=n1 state=resume; expect COMPLETED field $job JobState'
}

test_turning_detection_on_drains_nothing() {
    needs_root
    echo 'Name=gpu Type=a100 File=/dev/nvidia[0-1]' >"$LAB/gres.conf"
    scontrol reconfigure
    expect 'nvidia0 nvidia2 0' words timeout "$PATIENCE" srun -Q -G1 sh -c "$REACH"
    await_release
    echo AutoDetect=nvml >"$LAB/gres.conf"
    scontrol reconfigure
    expect 'nvidia2 0' words timeout "$PATIENCE" srun -Q -G1 sh -c "$REACH"
}

test_detection_outlasts_a_crash_and_a_broken_driver_drains_the_node() {
    crash n1
    stage crash corrupt
    revive
    eventually faults_are_spent
    expect 2 srun -Q -G2 printenv SLURM_GPUS_ON_NODE

    crash n1
    stage refuse1 refuse2 refuse3
    revive
    eventually expect_match 'lower than configured \(0 < 2\): NVML cannot start: Driver Not Loaded' why n1
    scontrol reconfigure
    eventually eval 'scontrol update nodename=n1 state=resume; expect idle sinfo -h -o %T'
    expect 2 srun -Q -G2 printenv SLURM_GPUS_ON_NODE
}
