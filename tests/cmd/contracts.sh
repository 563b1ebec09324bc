# The command lines of third-party tools, each with the part of the output that the tool parses.
# The tools themselves are not run.
# shellcheck disable=SC2016 # Jobs expand their own variables.

config() {
    echo 'NodeName=gpu1 Name=gpu Type=a100 File=/dev/tty[10-11]' >"$LAB/gres.conf"
    cat <<'END'
ClusterName=test
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
KillWait=1
FirstJobId=1001
GresTypes=gpu
AccountingStorageTRES=gres/gpu
NodeName=DEFAULT Sockets=2 CoresPerSocket=4 ThreadsPerCore=1 RealMemory=4000
NodeName=n[1-2] Features=fast,ssd
NodeName=gpu1 Gres=gpu:a100:2
PartitionName=main Nodes=n[1-2] Default=YES MaxTime=1-00:00:00
PartitionName=gpu Nodes=gpu1 DefMemPerCPU=200
END
}

ME=$(id -un) US=$'\x1f' RS=$'\x1e'
ISO='[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}'

# Several tools parse standard error along with the rest, so it must be empty.
merged() { "$@" 2>&1; }
last_word() { merged "$@" | awk '{ print $NF }'; }

# script DIRECTIVE... -- LINE...: prints a batch script.
script() {
    echo '#!/bin/bash'
    while [[ $1 != -- ]]; do echo "#SBATCH $1" && shift; done
    lines "${@:2}"
}

running() {
    local job
    job=$(submit -o /dev/null "$@" --wrap 'exec sleep 300')
    await_start "$job"
    echo "$job"
}
ended() {
    local job
    job=$(submit -o /dev/null "$@")
    await_end "$job"
    echo "$job"
}

# site_prepare: the account `lab` with this user in it, and the reservation `r` on n2.
site_prepare() {
    [[ $(sacctmgr -nP show account lab) ]] || {
        sacctmgr -iQ add account lab
        sacctmgr -iQ add user "$ME" Account=lab DefaultAccount=lab
    }
    scontrol show reservation r &>/dev/null ||
        scontrol create reservation ReservationName=r StartTime=now+2days Duration=60 Users="$ME" Nodes=n2 >/dev/null
}

# First, since jobs stay listed once they have ended.
test_a_cluster_with_no_jobs_yet() { expect 'No jobs in the system' merged scontrol show job; }

test_versions() {
    local command
    for command in srun scontrol sbatch sinfo; do
        expect_match $'^slurm [0-9]{2}\\.[0-9]{2}\\.[0-9]+($|\n)' $command --version
    done
}

test_forgotten_jobs_and_outages() {
    refused 1 '^slurm_load_jobs error: Invalid job id specified' squeue -j 7
    expect '' merged squeue -h -j 7,7
    DROVER_RUN_DIR=$PWD refused 1 '^slurm_load_jobs error: Unable to contact slurm controller' squeue -h -j 7 -o '%T %B'
}

test_snakemake() {
    site_prepare
    local base=(--parsable --job-name uuid --output "$PWD/%j.log" --export=ALL --comment rule_a -A lab -D "$PWD")
    local job bad array
    job=$(merged sbatch "${base[@]}" -p main --clusters test -t 5 -C fast --qos normal --mem 300 --nodes 1 --ntasks 1 \
        --cpus-per-task 2 --requeue --exclude n2 --wrap='echo "echo \$SLURM_MEM_PER_NODE \$SLURM_CPUS_ON_NODE" |
            srun -n1 --cpu-bind=q --cpus-per-task=2 sh -s')
    job=${job%;*}
    bad=$(script -- 'exit 3' | sbatch "${base[@]}" --mem-per-cpu 50 --ntasks-per-node 1 /dev/stdin)
    await_end "$job" "$bad"
    expect '300 2' cat "$job.log"
    expect "$(lines "$job|COMPLETED" "$bad|FAILED")" merged sacct -X --parsable2 --clusters all --noheader \
        --format=JobIdRaw,State --starttime "$(date -d yesterday +%FT%H:00)" --endtime now --name uuid
    expect "$(lines "$job|COMPLETED" "$bad|FAILED")" eval "squeue '--format=%i|%T' --states=all --noheader --name uuid | sort"
    expect '' merged sacct -j "$bad.9" --format=Reason --noheader
    expect n1 words sacct -j "$job" -n -X -o nodelist%-256
    expect_match "^$job\|uuid\|[a-z_]*\|00:00:[0-9]{2}\|[0-9:.]+\|1\|2\|\|300M"$'\n'"$job.batch\|batch\|" \
        sacct --name=uuid --parsable2 --noheader --format=JobID,JobName,Comment,Elapsed,TotalCPU,NNodes,NCPUS,MaxRSS,ReqMem

    array=$(sbatch "${base[@]}" -o %A_%a.log -p gpu --array=3-4 --gpus=a100:1 --ntasks-per-gpu=1 --cpus-per-gpu=2 \
        --wrap='srun -n1 --cpu-bind=q --cpus-per-gpu=2 printenv SLURM_GPUS SLURM_ARRAY_TASK_ID SLURM_ARRAY_TASK_MIN')
    await_end "$array"
    expect 'a100:1 4 3' words cat "${array}_4.log"

    refused 1 . sacct -nu "$ME" -o Account%256 '|' tail -1
    expect_match lab sacct -nu "$ME" -o Account%20
    expect_match lab sacctmgr -n -s list user "$ME" format=account%256
    expect_match lab sshare -U --format Account%256 --noheader
    expect 'PARTITION main* gpu' words sinfo -o %P
    expect_match $'\nMinJobAge += [0-9]+ sec\n' scontrol show config
    expect_match $'\nMaxArraySize += [0-9]+\n' scontrol show config
    expect_match 'PartitionName=gpu.*MaxNodes=UNLIMITED MaxTime=UNLIMITED.*TotalCPUs=8 TotalNodes=1.*DefMemPerCPU=200.*TRES=[^ ]*gres/gpu=2' \
        scontrol show partition -M test
    expect_match JobState=FAILED scontrol show jobid -dd "$bad"
    expect '' merged scancel "$(submit -H --reservation r --wrap true)" "$(submit -H -p gpu --gres=gpu:1 --wrap true)" --clusters=all
}

test_nextflow() {
    site_prepare
    local job
    job=$(script '-J nf' "-o $PWD/log" --no-requeue '--signal B:USR2@30' '-c 2' '-t 01:00:00' '--mem 100M' '-p main' \
        '-A lab' '--array 0-1' -- 'exit $SLURM_ARRAY_TASK_ID' | merged sbatch)
    expect_match '^Submitted batch job [0-9]+$' echo "$job"
    job=${job##* }
    await_end "$job"
    expect "${job}_0 CD ${job}_1 F" eval "merged squeue --noheader -o '%i %t' -t all -p main -u $ME | grep ^${job}_ | sort | xargs"
    expect_match "${job}_1 F" merged squeue --noheader -o '%i %t' -t all --only-job-state
}

test_submitit() {
    site_prepare
    local array held
    array=$(script --job-name=submitit --nodes=1 --time=5 --output=%A_%a_0.out --error=%A_%a_0.err --open-mode=append \
        --signal=USR2@90 --wckey=submitit --partition=gpu --ntasks-per-node=2 --gpus-per-task=1 --mem=1GB \
        "--comment='two words'" --nodelist=gpu1 --exclusive --array=0-1%1 -- \
        'srun --unbuffered --output %A_%a_%t.out --error %A_%a_%t.err printenv SLURM_NTASKS SLURM_JOB_NUM_NODES \
            SLURM_NODEID SLURM_JOB_NODELIST SLURM_PROCID SLURM_LOCALID SLURM_ARRAY_TASK_ID' | last_word sbatch)
    held=$(submit -H --array=1-5,7%4 -p gpu --gpus-per-node=1 --mem-per-gpu=500MB --cpus-per-gpu=1 --wrap true)
    await_end "$array"
    expect '2 1 0 gpu1 1 1 1' words cat "${array}_1_1.out"
    expect "JobID|State|NodeList ${array}_0|COMPLETED|gpu1 ${array}_1|COMPLETED|gpu1 ${held}_[1-5,7%4]|PENDING|None assigned" \
        eval "sacct -o JobID,State,NodeList --parsable2 -j $array -j $held | grep -vF . | xargs"
}

# Lightning does the same on SIGUSR1.
test_a_task_requeues_its_own_job() {
    gate ready again
    cat >task <<'END'
[ -z "$SLURM_RESTART_COUNT" ] || exec echo >again
trap '' TERM
trap 'scontrol requeue ${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID' USR2
echo >ready
while :; do sleep 300 & wait $!; done
END
    local job
    job=$(submit --array=2 --wrap 'srun sh task')
    await_gate ready
    expect '' merged scancel "${job}_2" --signal SIGTERM
    expect '' merged scancel "${job}_2" --signal USR2
    await_gate again
}

test_dask_jobqueue() {
    local job
    job=$(script '-J dask-worker' '-e w-%J.err' '-o w-%J.out' '-p main' '-n 1' '-N 1' --cpus-per-task=2 --mem=954M \
        '-t 00:30:00' -- 'echo $SLURM_PROCID $SLURM_NTASKS' | last_word sbatch)
    await_end "$job"
    expect '0 1' cat "w-$job.out"
}

test_parsl() {
    local job held
    job=$(script --job-name=parsl --output=out --error=err --nodes=2 --time=10 --ntasks-per-node=1 --exclusive --mem=1g \
        --clusters=test -- 'srun --ntasks 2 -l printenv SLURM_CPUS_ON_NODE | sort' \
        'mkfifo meeting; srun --exclusive --nodes 1 -l sh -c "echo met >meeting" &' \
        'srun --exclusive --nodes 1 -l cat meeting; wait' \
        'srun --ntasks 1 --ntasks-per-node 1 --nodelist n2 --nodes 1 printenv SLURMD_NODENAME' \
        'scontrol show hostname $SLURM_NODELIST' | sbatch | awk '{ print $4 }')
    held=$(submit -H --wrap true)
    await_end "$job"
    expect '0: 8 1: 8 0: met n2 n1 n2' words cat out
    sacct -X >/dev/null
    expect "$job COMPLETED $held PENDING" words sacct --clusters=test -X --noheader --format=jobid,state%20 --job "$job,$held"
    expect "$held PD" eval "squeue --clusters=test --noheader --format='%i %t' --job $job,$held | grep -v ^$job"
    expect '' merged scancel --clusters=test "$job" "$held"
}

test_open_ondemand() {
    site_prepare
    local first job fields name format=
    first=$(running -p gpu --gpus-per-node=1)
    job=$(script -- true | sbatch -H --no-requeue -D "$PWD" --mail-user a@example.org --mail-type NONE -J ood -i /dev/null \
        -o out -e err --reservation r -p main --priority 5 --begin 2090-01-01T00:00:00 -A lab -t 01:00:00 --qos normal \
        -n 2 -d "after:$first" --export NONE --parsable -M test)
    job=${job%;*}
    fields=(Account JobID BatchHost MinCpus NumCPUs MinTmpDisk NumNodes EndTime Dependency Feature ArrayJobID GroupName
        GroupID OverSubscribe Sockets JobArrayID Cores Name Threads Comment ArrayTaskID TimeLimit TimeLeft MinMemory
        TimeUsed ReqNodes NodeList Command Contiguous QOS Partition PriorityLong Reason StartTime StateCompact State
        UserName UserID Reservation SubmitTime WCKey Licenses ExcNodes CoreSpec Nice SchedNodes SCT WorkDir tres-alloc
        tres-per-node)
    for name in "${fields[@]}"; do format+=$name:$US,; done
    squeue --all --states=all --noconvert -O "$format" -u "$ME" -j "$job" -M test >listing
    expect_match "^(CLUSTER: test"$'\n'")?ACCOUNT$US([^$US]*$US){49}"$'\n'"lab$US$job$US([^$US]*$US){48}$" cat listing
    refused 1 '' grep -E " $US|$US " listing

    for name in afterok afternotok afterany; do
        expect_match '^[0-9]+;test$' merged sbatch --requeue -a 1-2 -d "$name:$first" --export ALL,A,B --parsable -M test <<<'#!/bin/sh'
    done
    A=1 B=2 C=3 sbatch -W -o chosen --export A,B --wrap 'echo $A $B $C'
    expect '1 2' tail -1 chosen
    expect '' merged scancel "$(submit -H --wrap true)" -M test

    for name in hold release; do
        expect '' merged scontrol $name "$job" -M test
        refused 1 'Invalid job id specified' scontrol $name 7 -M test
    done
    expect ' 1/2/0/3/1/23/0/24' sinfo '-aho %F/%C' -M test
    expect_match 'gpu1 +gpu:a100:2[^ ]* +gpu:a100:1\(IDX:0\) +mixed' sinfo -ahNO nodehost:100,gres:512,gresused:512,statelong -M test
    expect_match "${RS}8${US}n2${US}fast,ssd" sinfo -ho "$RS%c$US%n$US%f" -M test
    scontrol show part -o -M test >partitions
    expect_match 'PartitionName=main .*AllowAccounts=ALL AllowQos=ALL .*TRES=cpu=16' cat partitions
    refused 1 '^$' grep -vE '^[A-Za-z]+=.+' < <(xargs -n1 <partitions)
    expect_match 'lab\|normal' sacctmgr -nP show users withassoc format=account,qos where user="$ME" cluster=test
    expect_match "^$ME${US}[^$US]+${US}lab$US$first${US}wrap${US}[0-9:]+${US}0.20G${US}1${US}1$US" \
        sacct -P --delimiter "$US" -n --units G --allocations --state running -j "$first" -S 2020-01-01 -E 2090-01-01 -M test \
        -o User,Group,Account,JobID,JobName,Elapsed,ReqMem,AllocCPUS,ReqCPUS,Timelimit,State,TotalCPU,MaxRSS,Partition,Submit,Start,End,ReqTRES
}

test_toil() {
    expect "$(lines 'main* (null) 1-00:00:00 1 8 4000' 'gpu gpu:a100:2 infinite 1 8 4000')" \
        eval "sinfo -a -o '%P %G %l %p %c %m' | tail -n +2"
    local job
    job=$(last_word sbatch -J toil_job --signal=B:INT@30 --export=ALL,K=V --partition gpu --qos normal --gres=gpu:1 --mem=0 \
        --cpus-per-task 1 --time=0:7200 -o out -e err --wrap='exec sh -c "echo \$K; exit 4"')
    await_end "$job"
    expect V cat out
    expect 02:00:00 field "$job" TimeLimit
    expect_match "(^|"$'\n\n'")JobId=$job [^"$'\n'"]*"$'\n'".*JobState=FAILED .*ExitCode=4:0" scontrol show job
    expect_match "^$job\|FAILED\|4:0" sacct -n -j "$job" --format JobIDRaw,State,ExitCode -P -S 1970-01-01
    expect_match "^$job\|FAILED\|4:0" sacct -n -j "$job" --format JobIDRaw,State,ExitCode -P \
        -S "$(date -d '12 hours ago' +%FT%T)" -E "$(date -d '12 hours' +%FT%T)"
    job=$(running)
    expect_match "^JobId=$job .*JobState=RUNNING " scontrol show job "$job"
    expect_match "^$job R 0:[0-9]{2}$" squeue -h --format '%i %t %M'
    expect_match $'\n(SchedulerTimeSlice|AcctGatherNodeFreq) += [1-9][0-9]* sec\n' scontrol show config
}

test_aiida() {
    site_prepare
    local job format='%i^^^%t^^^%r^^^%B^^^%u^^^%D^^^%C^^^%R^^^%P^^^%l^^^%M^^^%S^^^%j^^^%V' fields
    job=$(script -H --no-requeue --mail-user=a@example.org --mail-type=BEGIN --mail-type=END '--job-name="aiida-1"' \
        --get-user-env --output=out --error=err --partition=gpu --account=lab --qos=normal --nice=10 --nodes=1 \
        --ntasks-per-node=2 --cpus-per-task=1 --time=1-02:00:00 --mem=200 -- true | last_word sbatch)
    export SLURM_TIME_FORMAT=standard
    expect_match "^$job PD JobHeldUser n/a $ME 1 2 \(JobHeldUser\) gpu 1-02:00:00 0:00 N/A aiida-1 $ISO$" \
        eval "merged squeue --noheader -o '$format' --jobs=$job,$job | tr -s ^ ' '"
    expect "$job" squeue --noheader -o %i "-u$ME"
    expect_match 'UNLIMITED$' squeue --noheader -o %l -j "$(submit -H -p gpu --wrap true)"
    scancel "$job"
    fields=$(sacct --helpformat | xargs | tr ' ' ,),
    sacct --format="$fields" --parsable --jobs="$job" | tr -dc '|\n' >bars
    expect "$(tr -dc , <<<"$fields" | tr , '|')" uniq bars
    expect 2 grep -c . bars
}

test_reframe() {
    site_prepare
    local job held
    job=$(script '--job-name="rfm"' --ntasks=2 --ntasks-per-node=2 --ntasks-per-core=1 --ntasks-per-socket=1 \
        --cpus-per-task=1 --output=out --error=err --time=0:10:0 --exclusive --nodes=1 --nodelist=n1 \
        '--constraint=(fast)&(ssd)' --hint=nomultithread '-M test' -- \
        'srun --cpus-per-task=1 --export=K=V,L=W /usr/bin/printenv L' | sbatch | awk '{ print $4 }')
    held=$(submit -H --wrap true)
    await_end "$job"
    expect 'W W' words cat out err
    SLURM_TIME_FORMAT=%s sacct -M test -S "$(date -d yesterday +%F)" -P -j "$job,$held" -o jobid,state,exitcode,end,nodelist >rows
    expect_match "$job\|COMPLETED\|0:0\|[0-9]{10}\|n1.*$held\|PENDING\|0:0\|Unknown\|None assigned" cat rows
    expect "$held|JobHeldUser" squeue -h -j "$held" -o '%A|%r'
    expect "$held|PENDING||JobHeldUser" squeue -h -j "$held" -o '%%i|%%T|%%N|%%r'
    expect_match '^NodeName=n1 .*ActiveFeatures=fast,ssd .*State=IDLE .*Partitions=main ' scontrol -a show -o nodes n1
    expect 3 grep -c NodeName= < <(scontrol -a show -o nodes)
    expect_match '^PartitionName=main [^'$'\n'']*Default=YES' scontrol -a show -o partitions
    expect_match '^ReservationName=r .* Nodes=n2 .*Flags=' scontrol -a show -o reservations r
    expect 'n1 n2' words scontrol show hostname 'n[1-2]'
    expect_match 'partition gpu[[:space:]]' eval 'srun -p gpu --test-only true 2>&1 >/dev/null; echo .'
    srun --job-name=rfm --time=0:10:0 --output=own.out --error=own.err --ntasks=2 --ntasks-per-node=1 --exclusive \
        --partition=main --account=lab --hint=nomultithread --constraint=fast echo x
    expect 'x x' words cat own.out
    expect '' merged scancel "$job" "$held"
}

test_psij() {
    local job held
    job=$(script '--job-name="psij"' "--chdir=\"$PWD\"" --exclusive --nodes=1 --ntasks=2 --ntasks-per-node=2 \
        --gpus-per-task=1 --cpus-per-task=1 --mem=204800K --time=0:10:0 '--partition="gpu"' '-e "err"' '-o "out"' \
        --export=NONE -- "PATH=$PATH" 'scontrol show hostnames' 'srun printenv SLURM_MEM_PER_NODE' | last_word sbatch)
    await_end "$job"
    expect 'gpu1 200 200' words cat out err
    held=$(submit -H --array=1-2 --wrap true)
    running -w n1 --exclusive >/dev/null
    submit -w n1 --wrap true >/dev/null
    submit -t 2-0 --wrap true >/dev/null
    expect 3 eval "squeue -O JobArrayID,StateCompact,Reason -t all --me | awk '{ print NF }' | uniq"
    expect_match "${held}_1"$'\n'"${held}_2" squeue --me -o %i -h -r -t all
    expect '' merged scancel -Q "$job"
}

test_batchspawner() {
    gate up
    local job
    job=$(script --output=spawner_%j.log --job-name=spawner "--chdir=$PWD" --export=PATH,TOKEN --get-user-env=L \
        --partition=main --time=1:00:00 --mem=1G --cpus-per-task=1 -- \
        "$DROVER_BIN/srun sh -c 'echo \$TOKEN >token; echo >up; exec sleep 300'" | TOKEN=t merged sbatch --parsable)
    await_gate up
    expect t cat token
    expect 'RUNNING n1' merged squeue -h -j "$job" -o '%T %B'
}

test_batchtools_rslurm_and_clustermq() {
    local array started
    started=$(running)
    array=$(script --job-name=r --output=slurm_%a.out --error=/dev/null --time=60 --ntasks=1 --cpus-per-task=1 \
        --mem-per-cpu=100 "--partition='main'" --array=0-1%1 --hold -- 'echo $SLURM_ARRAY_TASK_ID' |
        merged sbatch | awk '{ print $4 }')
    expect "${array}_0 ${array}_1" words squeue --user="$ME" --states=PD,CF,RF,RH,RQ,SE --noheader --format=%i -r
    expect "$started" squeue --user="$ME" --states=R,S,CG,RS,SI,SO,ST --noheader --format=%i -r --clusters=test
    expect_match "^ +JOBID PARTITION .*$array" squeue -n r
    scontrol release "$array"
    sbatch --nodes=1 --output=/dev/null --time=00:01:00 --dependency=singleton --job-name=r --wait --wrap=hostname
    expect '0 1' words cat slurm_0.out slurm_1.out
    expect '' squeue -hn r
    expect_match '^ +JOBID PARTITION ' squeue
    expect '' merged scancel --clusters=test "$(submit -H --wrap true)"
    expect '' merged scancel -n wrap
    expect '' merged scancel --name wrap
    await_end "$started"
}

test_variables_of_lightning_and_jax() {
    local show='echo $SLURM_PROCID $SLURM_LOCALID $SLURM_NODEID $SLURMD_NODENAME $SLURM_NTASKS $SLURM_NTASKS_PER_NODE'
    show+=' $SLURM_NNODES $SLURM_NODELIST $SLURM_STEP_NODELIST $SLURM_JOB_NAME'
    sbatch --wait -o out -J train -N2 --ntasks-per-node=2 --wrap "srun sh -c '$show' | sort | sed -n '1p;\$p'
        srun -N1 -n1 -w n2 printenv SLURM_STEP_NODELIST"
    expect "$(lines '0 0 0 n1 4 2 2 n[1-2] n[1-2] train' '3 1 1 n2 4 2 2 n[1-2] n[1-2] train' n2)" cat out
}

test_variables_of_a_direct_launch() {
    srun -n2 --cpu-bind=none sh -c 'echo $SLURM_STEP_ID $SLURM_STEP_NUM_TASKS $SLURM_NPROCS $SLURM_CPU_BIND_TYPE' >out
    expect '0 2 2 none' uniq out
}

test_launchers_of_open_mpi_and_mpich() {
    cat >job <<'END'
#!/bin/bash
daemon=(sh -c 'echo $SLURM_NODEID $SLURMD_NODENAME $SLURM_CPUS_ON_NODE')
options=(--ntasks-per-node=1 --kill-on-bad-exit --mpi=none)
echo $((SLURM_JOBID == SLURM_JOB_ID)) $SLURM_NODELIST $SLURM_NNODES $SLURM_TASKS_PER_NODE $SLURM_JOB_CPUS_PER_NODE
SLURM_CPU_BIND=none srun "${options[@]}" --nodes=1 --nodelist=n2 --ntasks=1 "${daemon[@]}"
srun --external-launcher "${options[@]}" --cpu-bind=none --ntasks=2 "${daemon[@]}" | sort
srun --jobid=$SLURM_JOB_ID --external-launcher --ntasks-per-node=1 --no-kill --kill-on-bad-exit=0 --mpi=none \
    --cpu-bind=none --nodes=1 --nodelist=n2 --ntasks=1 "${daemon[@]}"
srun --nodelist n1,n2 -N 2 -n 2 --input none "${daemon[@]}" | sort
SLURM_EXTERNAL_LAUNCHER=1 srun -N 2 -n 2 --input none "${daemon[@]}" | sort
squeue -h -j $SLURM_JOB_ID -o %L | cut -c1-2
END
    sbatch --wait -o out -t 1-0 -N2 --ntasks-per-node=3 job
    expect_match '^1 n\[1-2\] 2 3\(x2\) 3\(x2\) 0 n2 3 0 n1 3 1 n2 3 0 n2 3( 0 n1 3 1 n2 3){2} (23|1-)$' words cat out
}

# It takes min(allocated cores * threads_per_core, cpus.count) as a node's slots.
test_elastic_mode_of_prrte() {
    local job waiting asker show=(scontrol show job)
    local slots='[.job_resources.nodes.allocation[] | .name, .cpus.count,
        ([.sockets[].cores[] | select(.status | index("ALLOCATED"))] | length)]'
    job=$(merged salloc --no-shell --exclusive --job-name=prrte --nodes=2 --time=10 |
        sed -n 's/^salloc: Granted job allocation //p')
    expect '[["RUNNING"],"main",10,["infinite","number","set"],["n1",8,8,"n2",8,8]]' \
        jq -c ".jobs[] | [.job_state, .partition, .time_limit.number, (.threads_per_core | keys), $slots]" \
        < <("${show[@]}" "$job" --json)

    salloc --no-shell --exclusive --job-name=prrte 2>second &
    asker=$!
    eventually grep -q 'Pending job allocation [0-9]' second
    waiting=$(sed -n 's/^salloc: Pending job allocation //p' second)
    expect '["PENDING"]' jq -c '.jobs[].job_state' < <("${show[@]}" "$waiting" --json)
    scontrol update job "$job" NodeList=n1
    expect '["n1",8,8]' jq -c ".jobs[] | $slots" < <("${show[@]}" "$job" --json)
    wait "$asker"
    expect_match "salloc: Granted job allocation $waiting" cat second
    expect '' merged scancel "$job"
    expect CANCELLED jq -r '.jobs[].job_state[0]' < <("${show[@]}" "$job" --json)
}

test_prometheus_exporter() {
    site_prepare
    local started waiting label
    started=$(running -w n1 -c2)
    waiting=$(submit -d "afterok:$started" --wrap true)
    expect_match " $started\|lab\|RUNNING\|2" squeue -a -r -h '-o %A|%a|%T|%C'
    expect_match " $started\|$ME\|RUNNING\|2" squeue -a -r -h '-o %A|%u|%T|%C'
    expect_match " $waiting,PENDING,Dependency" squeue -a -r -h '-o %A,%T,%r' --states=all
    expect main squeue -a -r -h -o%P --states=PENDING
    expect ' 2/22/0/24' sinfo -h '-o %C'
    expect '1,mixed 2,idle' eval "sinfo -h '-o %D,%T' | sort | xargs"
    expect 'main,2/14/0/16 gpu,0/8/0/8' words sinfo -h -o%R,%C
    expect_match 'n1 200 4000 2/6/0/8 mixed' words sinfo -h -N -O NodeList,AllocMem,Memory,CPUsState,StateLong
    expect_match '"gpu1 gpu:a100:2' sinfo -h '-o "%n %G"'
    expect_match $'^root\\|[0-9.]*\n(.*\n)? lab\\|[0-9.]*\n  lab\\|[0-9.]+' sshare -n -P -o account,fairshare
    sdiag >figures
    for label in 'Server thread' 'Agent queue' 'DBD Agent'; do expect_match "$label" grep -E "^${label}[^:]*: +[0-9]+$" figures; done
    for label in 'Cycles per' 'Depth Mean' 'Total backfilled jobs \(since last slurm start\)' \
        'Total backfilled jobs \(since last stats cycle start\)' 'Total backfilled heterogeneous job components'; do
        expect_match "$label" grep -E "^\s+${label}[^:]*: +[0-9]+$" figures
    done
    for label in 'Last cycle' 'Mean cycle'; do expect 2 grep -cE "^\s+$label: +[0-9]+$" figures; done
    refused 1 'Alloc(GRES|gres)' sacct -a -X --format=Allocgres --state=RUNNING --noheader --parsable2
}

test_seff_and_reportseff() {
    local job bar='\^\|\^'
    job=$(ended -t 5 --mem=1G --wrap 'srun true')
    expect_match "Job ID: $job.*State: COMPLETED \(exit code 0\).*CPU Efficiency: .*Memory Efficiency: " seff "$job"
    local report=(sacct --parsable -n '--delimiter=^|^'
        '--format=AdminComment,AllocCPUS,Elapsed,JobID,JobIDRaw,MaxRSS,NNodes,NTasks,REQMEM,State,Timelimit,TotalCPU,TRESUsageOutAve')
    expect_match "^${bar}1${bar}00:00:[0-9]{2}$bar$job$bar$job$bar${bar}1$bar${bar}1G${bar}COMPLETED${bar}00:05:00${bar}00:[0-9:.]+$bar$bar"$'\n'".*$job.batch$bar.*$job.0$bar" \
        "${report[@]}" --jobs="$job" --cluster=test
    expect_match "$job.0" "${report[@]}" --user="$ME" --starttime="$(date -d yesterday +%m%d%y)" --partition=main
    expect_match "$job.0" "${report[@]}" --allusers --starttime="$(date -d yesterday +%FT%T)" --endtime="$(date -d tomorrow +%FT%T)"
    expect_match 'PartitionName=main.*MaxTime=1-00:00:00' scontrol --cluster test show partition
}

test_nhc() {
    expect 'idle none' sinfo -o '%t %E' -hn n1
    running -w n1 >/dev/null
    expect "$ME" squeue -w n1 --noheader -o %u
    expect '' merged scontrol update State=DRAIN NodeName=n1 Reason='NHC: check_fs: /tmp is full'
    expect 'drng NHC: check_fs: /tmp is full' sinfo -o '%t %E' -hn n1
    expect '' merged scontrol update State=RESUME NodeName=n1
    expect 'mix none' sinfo -o '%t %E' -hn n1
}

test_clustershell() {
    site_prepare
    local job state choice
    job=$(running -w n1)
    expect 'gpu1,n[1-2]' sinfo -h -o %N
    expect 'n[1-2]' sinfo -h -o %N -p main
    expect 'main gpu' words sinfo -h -o %R
    expect 'idle mixed' eval 'sinfo -h -o %T | sort | xargs'
    expect 'gpu' sinfo -h -N -o %R -n gpu1
    state=$(sinfo -h -N -o %T -n n1)
    expect n1 sinfo -h -o %N -t "$state"
    for choice in "-j$job" "-u$ME" -Alab -qnormal; do expect n1 squeue -h -o %N "$choice"; done
    expect "$job $ME lab normal" squeue -h -o '%i %u %a %q' -w n1 -t R
    expect_match '^ReservationName=r .* Nodes=n2 ' scontrol -o show reservation
    expect_match '^ReservationName=r .* Nodes=n2 ' scontrol -o show reservation r
}
