# job_submit.lua. Each test writes its own script, which is loaded when it is next needed.

config() {
    cat <<END
ClusterName=test
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
JobSubmitPlugins=lua
MessageTimeout=${DEADLINE:-30}
NodeName=n[1-2] CPUs=4 RealMemory=4000 Gres=gpu:2
PartitionName=main Nodes=n1 Default=YES MaxTime=600
PartitionName=short Nodes=n2 MaxTime=30 DefaultTime=10
GresTypes=gpu
END
}

# script SUBMIT [MODIFY]: the bodies of its two functions.
script() {
    cat >"$LAB/next.lua" <<END
function slurm_job_submit(job, partitions, uid) $1 end
function slurm_job_modify(job, old, partitions, uid) ${2:-} end
return slurm.SUCCESS
END
    mv "$LAB/next.lua" "$LAB/job_submit.lua"
}

# sees TEXT FIELDS OPTION...: what the script finds in those fields for that submission.
sees() {
    script "local seen = {}
        for name in ('$2'):gmatch('%S+') do seen[#seen + 1] = tostring(job[name]) end
        slurm.log_user('%s', table.concat(seen, ' '))
        return slurm.ERROR"
    expect "sbatch: error: $1" first_line sbatch "${@:3}" --wrap true
}
first_line() { { "$@" 2>&1 || true; } | sed -n 1p; }

test_without_a_script_nothing_is_submitted() {
    refused 1 'job_submit.lua cannot be loaded: cannot open' sbatch --wrap true
}

test_fields_have_slurms_values() {
    sees 'nil nil 4294967294 65534 65534 nil 4294967294 4294967294 1 nil' \
        'partition account time_limit cpus_per_task shared min_mem_per_node nice priority min_cpus gres'
    sees 'short 90 4 2 8 0 0 2147483653 0 2' \
        'partition time_limit num_tasks cpus_per_task min_cpus shared priority nice requeue mail_type' \
        -p short -t 1:30:00 -n4 -c2 --exclusive -H --nice=5 --no-requeue --mail-type=END
    sees '1024 nil 1024' 'min_mem_per_node min_mem_per_cpu pn_min_memory' --mem=1G
    sees 'nil 50' 'min_mem_per_node min_mem_per_cpu' --mem-per-cpu=50
    sees 'gres/gpu:2 gres/gpu:9 1-3 nil' 'tres_per_node mem_per_tres array_inx no_such_field' \
        --gres=gpu:2 --mem-per-gpu=9 -a 1-3
    sees "$EUID $(id -un) $PWD" 'user_id user_name work_dir'
}

test_it_changes_the_job() {
    script 'for name, partition in pairs(partitions) do
            if job.time_limit <= partition.max_time and partition.flag_default == 0 then
                job.partition = name
            end
        end
        if job.pn_min_memory == slurm.NO_VAL64 then job.pn_min_memory = 300 end
        job.tres_per_node = "gres:gpu:1"
        job.comment = nil
        job.environment.GREETING = job.environment.GREETING .. " " .. slurm.CLUSTER_NAME
        job.environment.SECRET = nil
        job.script = job.script:gsub("\n", "\necho first\n", 1)
        slurm.log_user("%u minutes in %s", job.time_limit, job.partition)'
    local job
    # shellcheck disable=SC2016
    job=$(GREETING=hello SECRET=1 submit -t 5 --comment=x -o out 2>said \
        --wrap 'echo $GREETING $SECRET $SLURM_JOB_PARTITION $SLURM_MEM_PER_NODE')
    await_end "$job"
    expect 'sbatch: 5 minutes in short' cat said
    expect 'first hello test short 300' words cat out
    expect '' field "$job" Comment
    expect gres/gpu:1 field "$job" TresPerNode
}

test_it_refuses_with_slurms_words() {
    script 'if job.time_limit == slurm.NO_VAL then
            slurm.log_user("Give a time.\nPlease.")
            return slurm.ESLURM_MISSING_TIME_LIMIT
        end'
    refused 1 'sbatch: error: Give a time.
sbatch: error: Please.
.*submission failed: Time limit specification required' sbatch --wrap true
    refused 1 'srun: error: Give a time' srun true
    refused 1 'salloc: error: Give a time' salloc true
    expect ran srun -Q -t 1 echo ran
}

test_it_may_set_what_a_user_may_not() {
    needs_root
    script 'job.admin_comment = "by " .. job.user_name; job.nice = slurm.NICE_OFFSET - 7; job.site_factor = 9' \
        'job.admin_comment = (job.admin_comment or "") .. "changed"'
    local job
    job=$(as ada sbatch --parsable -H --wrap true)
    expect -7 field "$job" Nice
    expect_match 'AdminComment=by ada' scontrol show job "$job"
    as ada scontrol update "JobId=$job" Comment=mine
    expect changed field "$job" AdminComment
    refused 1 'only an administrator' as ada scontrol update "JobId=$job" AdminComment=forged
    refused 1 'only an administrator' as ada scontrol update "JobId=$job" SiteFactor=10
    scontrol update "JobId=$job" StartTime=now+1hour
    scontrol release "$job"
    expect 17 field "$job" Priority
}

test_it_rules_on_each_job_of_an_update() {
    script '' 'if old.comment == "fixed" then
            slurm.log_user("job %d is fixed", old.job_id)
            return slurm.ESLURM_ACCESS_DENIED
        end
        job.comment = old.partition .. ":" .. old.time_limit .. ":" .. job.time_limit'
    local free fixed
    free=$(submit -H -J twin -t 9 --wrap true)
    fixed=$(submit -H -J twin -t 9 --comment=fixed --wrap true)
    refused 1 "job $fixed is fixed.*permission denied for job $fixed" \
        scontrol update "JobId=$free,$fixed" TimeLimit=5
    expect 'main:9:5 5:00 fixed 9:00' words squeue -h -S i -o '%k %l'
    refused 1 "job $fixed is fixed" scontrol update JobName=twin TimeLimit=-1
    expect 'main:5:4 4:00 fixed 9:00' words squeue -h -S i -o '%k %l'
}

test_it_sees_the_queue_and_keeps_its_variables() {
    script 'calls = (calls or 0) + 1
        first = first or job
        for _, other in pairs(slurm.jobs) do
            if other.job_state == 0 and other.name == job.name and other.user_id == uid then
                slurm.log_user("call %d: %s again, after %s", calls, other.name, first.name)
                return slurm.ERROR
            end
        end'
    submit -H -J one --wrap true
    submit -H -J two --wrap true
    refused 1 'call 3: two again, after one' sbatch -J two --wrap true
}

test_it_sees_reservations() {
    script 'local kept = slurm.reservations[job.reservation]
        slurm.log_user("%s for %s, %d min", kept.node_list, kept.users, kept.duration)
        return slurm.ERROR'
    scontrol create reservation Reservation=kept Nodes=n2 "Users=$(id -un)" StartTime=now Duration=30
    refused 1 "n2 for $(id -un), 30 min" sbatch --reservation=kept --wrap true
    scontrol delete Reservation=kept
}

test_a_script_that_does_not_load_admits_nothing() {
    script 'return slurm.SUCCESS'
    local job
    job=$(submit -H --wrap true)
    script 'if then'
    refused 1 'job_submit.lua cannot be loaded.*near .then' sbatch --wrap true
    refused 1 'cannot be loaded' scontrol update JobId="$job" Comment=changed
    rm "$LAB/job_submit.lua"
    refused 1 'cannot be loaded.*No such file' sbatch --wrap true
    expect "$job" squeue -h -o %i
    script ''
    submit -H --wrap true
}

test_an_error_refuses_the_request() {
    script 'job.name = "renamed"; job.time_limit = "soon"'
    refused 1 'job_submit.lua failed.*time_limit takes a number' sbatch --wrap true
    refused 1 'job_submit.lua failed' srun true
    expect '' squeue -h
    script '' 'error("no database")'
    local job
    job=$(submit -H -J kept --wrap true)
    refused 1 'job_submit.lua failed.*no database' scontrol update JobId="$job" JobName=changed
    expect kept field "$job" JobName
}

test_only_a_number_or_nothing_may_be_returned() {
    local result
    for result in slurm.ESLURM_MISSPELT false '"0"' '{}'; do
        script "return $result"
        refused 1 'returned no number' sbatch --wrap true
    done
    expect '' squeue -h
    script 'return 0, "and more"'
    submit -H --wrap true
}

test_the_host_is_not_the_commands_word() {
    needs_root
    script 'slurm.log_user("from %s.", job.alloc_node) return slurm.ERROR'
    refused 1 'from head[.]' unshare --uts sh -c 'hostname elsewhere; sbatch --wrap true'
}

test_a_slow_script_holds_up_nothing_else() {
    gate entered leave
    script "os.execute('echo >$PWD/entered; read x <$PWD/leave')"
    submit -H --wrap true >id &
    await_gate entered
    expect '' squeue -h
    open_gate leave
    wait $!
    expect "$(<id)" squeue -h -o %i
}

test_a_script_that_dies_or_hangs_costs_one_request() {
    script "if job.name == 'die' then os.exit(3) end
        if job.name == 'hang' then os.execute('echo \$\$ >$PWD/pid; exec sleep 300') end"
    refused 1 'job_submit.lua died' sbatch -J die --wrap true
    DEADLINE=2 config >"$LAB/slurm.conf"
    scontrol reconfigure
    refused 1 'job_submit.lua was killed after 2 s' sbatch -J hang --wrap true
    [[ ! -s pid ]] || eventually is_dead "$(<pid)"
    config >"$LAB/slurm.conf"
    scontrol reconfigure
    expect '' squeue -h
    submit -H --wrap true
}
