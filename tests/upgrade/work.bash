# Work that the release starts and that outlasts the upgrade, and new work for each of its stages.
# shellcheck disable=SC2016

export OMPI_MCA_pml=ob1 OMPI_MCA_btl=tcp,self OMPI_MCA_mpi_yield_when_idle=1

# "obey NAME" runs each line that comes through NAME.orders, and answers through NAME.status.
# "count" prints numbers until the file "enough" exists, and notes how far it came.
scripts_write() {
    cat >obey <<'END'
#!/bin/bash
while read -r order <"$1.orders" && [[ $order ]]; do
    bash -c "$order" </dev/null >"$1.said" 2>&1
    echo $? >"$1.status"
done
END
    cat >count <<'END'
#!/bin/bash
exec 3<>silence
for ((i = 1; ; i++)); do
    echo $i
    [[ ! -e enough ]] || break
    read -rt 0.02 -u 3
done
echo $i >"$1.$SLURM_PROCID"
END
    chmod +x obey count
    gate silence {batch,salloc}.{orders,status} typed
}

# inside batch|salloc COMMAND: runs it in that lasting job, whose shepherds are the release's.
inside() {
    local status
    timeout "$PATIENCE" tee "$1.orders" <<<"PATH=$PATH; $2" >/dev/null || fail "the $1 job takes no order" || return
    status=$(timeout "$PATIENCE" cat "$1.status") || status=124
    cat "$1.said"
    return "$status"
}

running_job() { squeue -h -t running -n "$1" -o %i | grep .; }

lasting_work_begin() {
    local each
    scripts_write
    batch_job=$(ada sbatch --parsable -N2 --gres=gpu:1 -o batch.out \
        --wrap 'srun --overlap -l ./count batch >batch.counted & ./obey batch; wait $!')
    as ada salloc -N2 -J salloc ./obey salloc &>salloc.out &
    clients=($!)
    as ada srun -N2 -l ./count srun >srun.counted &
    clients+=($!)
    as ada srun -N2 -l -J echo cat <typed >echoed &
    clients+=($!)
    # The writer is a process of its own, since every daemon would inherit a descriptor of this shell.
    sleep 600 >typed &
    typist=$!
    eventually running_job salloc
    await_start "$batch_job"
    for each in {batch,srun}.counted; do eventually expect 2 grep -c '^[01]: 1$' "$each"; done
    inside batch 'srun --overlap -N2 sh -c "hostname >/var/tmp/mark"'
    lasting_work_check begun
}

# lasting_work_check WORD: input and output still flow.
lasting_work_check() {
    echo "$1" >typed
    eventually expect 2 grep -c "^[01]: $1\$" echoed
}

lasting_work_finish() {
    local client kind rank
    touch enough
    kill "$typist"
    open_gate batch.orders
    open_gate salloc.orders
    for client in "${clients[@]}"; do wait "$client"; done
    await_end "$batch_job"
    expect 'COMPLETED|0:0' outcome "$batch_job"
    for kind in batch srun; do
        for rank in 0 1; do sed -n "s/^$rank: //p" $kind.counted | cmp - <(seq "$(<$kind.$rank)"); done
    done
    expect 'epilog_slurmd n1 epilog_slurmd n2 prolog_slurmd n1 prolog_slurmd n2' \
        words sort <(sed -n "s/^$batch_job //p" "$LAB/hooks")
}

sorted() { "$@" | sort | xargs; }

batch_check() {
    local job
    job=$(ada sbatch --parsable -N2 -o new.out --wrap 'srun hostname; sbcast -f obey copy.$SLURM_JOB_ID')
    ((job > newest_job)) || fail "the id $job was given before"
    newest_job=$job
    timeout "$PATIENCE" drover wait "$job"
    expect 'n1 n2' sorted cat new.out
    cmp obey "copy.$job"
    expect "$job|ada $job.batch| $job.0|" words sacct -nP -j "$job" -o jobid,user
    expect screened field "$job" Comment
    expect_match "^Job $job .*COMPLETED" ada drover why "$job"
}

interactive_check() {
    expect '0: in 1: in' sorted ada srun -N2 -l cat <<<in
    refused 3 'Exited with exit code 3' ada srun -N2 sh -c 'exit 3'
    expect 'n1 n2' sorted ada salloc -Q -N2 srun hostname
    expect_match /dev/pts/ ada script -qec 'srun -w n1 --pty tty' /dev/null
}

# New steps and orders for the release's shepherds.
lasting_jobs_check() {
    local lasting
    for lasting in batch salloc; do expect 'n1 n2' sorted inside $lasting 'srun --overlap -N2 hostname'; done
    expect 'n1 n2' sorted inside batch 'srun --overlap -N2 cat /var/tmp/mark'
    expect '0 0' words inside batch 'srun --overlap -N2 printenv SLURM_STEP_GPUS'
    expect '1 1' words ada srun -N2 --gres=gpu:1 printenv SLURM_STEP_GPUS
    expect 'ada physics ada physics' words inside batch 'srun --overlap -N2 id -Gn'
    rm -f copy
    inside batch 'sbcast -f obey copy'
    cmp obey copy
    expect_match "^$batch_job.0\|[1-9]" ada sstat -nP -j "$batch_job.0" -o jobid,maxrss
    expect_match "UserId=ada.*JobState=RUNNING" ada scontrol show job "$batch_job"
    scontrol suspend "$batch_job"
    scontrol resume "$batch_job"
    scontrol update job="$batch_job" TimeLimit+=1
}

orders_check() {
    local job
    rm -f signalled
    gate signalled
    job=$(ada sbatch --parsable -N2 --wrap 'trap "echo >signalled" USR1; echo >signalled; sleep 600 & wait; wait')
    await_gate signalled
    ada scancel --batch --signal USR1 "$job"
    await_gate signalled
    scontrol requeuehold "$job"
    eventually expect PENDING squeue -h -j "$job" -o %T
    ada scancel "$job"
    await_end "$job"
    expect_match '^CANCELLED by' outcome "$job"
    manage modify account present set Fairshare=1 GrpTRES=cpu=500
    scontrol reconfigure
    expect_match 'ClusterName += test' scontrol show config
}

# Each kind of request that crosses from one program to another.
new_work_check() {
    batch_check
    interactive_check
    lasting_jobs_check
    orders_check
}

mpi_programs_build() {
    cat >"$LAB/size.c" <<'END'
#include <mpi.h>
#include <stdio.h>

int main(void)
{
    int one = 1, ranks = 0;
    MPI_Init(NULL, NULL);
    MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%d\n", ranks);
    return MPI_Finalize();
}
END
    mpicc.openmpi -o "$LAB/openmpi" "$LAB/size.c" && mpicc.mpich -o "$LAB/mpich" "$LAB/size.c"
}

# A shepherd runs the MPI helper that is installed now, whichever version started it.
mpi_check() {
    local library
    for library in openmpi mpich; do
        expect '2 2' words ada srun -N2 "$LAB/$library"
        expect '2 2' words inside batch "srun --overlap -N2 $LAB/$library"
    done
}

# doomed_job_begin NODE: starts a job that doomed_job_end makes exit 7.
doomed_job_begin() {
    rm -f began ends
    gate began ends
    doomed_job=$(ada sbatch --parsable -w "$1" --wrap 'echo $$ >doomed; echo $PPID >shepherd; echo >began; read -r _ <ends; exit 7')
    await_gate began
}
doomed_job_end() {
    open_gate ends
    eventually is_dead "$(<doomed)"
}
doomed_job_check() {
    await_end "$doomed_job"
    expect 'FAILED|7:0' outcome "$doomed_job"
}
