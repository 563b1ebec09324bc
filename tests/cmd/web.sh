# drover web as a server. dashboard.sh looks at its pages in a browser.

# shellcheck source=tests/harness/web.bash
source "$TESTS/harness/web.bash"

config() {
    echo 'NodeName=g1 Name=gpu Type=a100 File=/dev/tty[10-13]' >"$LAB/gres.conf"
    cat <<'END'
ClusterName=test
KillWait=1
DefMemPerCPU=100
PrivateData=jobs
GresTypes=gpu
NodeName=n[1-2] CPUs=4 RealMemory=1024
NodeName=g1 CPUs=4 RealMemory=1024 Gres=gpu:a100:4
PartitionName=main Nodes=n[1-2],g1 Default=YES
PartitionName=gpu Nodes=g1
END
}

ask() { get "api/$1" | jq -cr "$2"; }
own_web_start() { web_start --user "$(id -un)"; }

test_reports_need_the_token_and_nothing_can_be_changed() {
    own_web_start
    [[ $site == http://127.0.0.1:* && $token =~ ^[0-9a-f]{32}$ ]]
    local path
    for path in metrics api/{cluster,queue,usage,job}; do
        token=wrong refused 22 'needs the token' get "$path"
    done
    token='' expect_match '<title>Drover' get ''
    refused 22 '501|405' curl -sS --noproxy '*' -f -X POST "$site/api/queue"
    refused 22 'no such page' get nothing
    refused 22 '400.*name one job|name one job.*400' get api/job
    refused 22 'there is no job 999' get 'api/job?id=999'
    refused 22 400 get 'api/usage?seconds=99999999999'
}

test_a_token_file_is_made_kept_and_guarded() {
    web_start --token-file token
    expect 600 stat -c %a token
    token=$(<token) expect_match drover_nodes get metrics
    local first
    first=$(<token)
    web_stop
    web_start --token-file token
    token=$first expect_match drover_nodes get metrics
    chmod o+r token
    refused 1 'open to every user' drover web --port 0 --token-file token
    install -m 600 <(echo short) token
    refused 1 'at least 16' drover web --port 0 --token-file token
}

test_nodes_queue_and_metrics_agree_with_the_cluster() {
    local job metrics
    job=$(submit -J trainer -c2 --gres gpu:3 --wrap 'exec sleep 300')
    submit -H -a 1-70 -J sweep --wrap true
    await_start "$job"
    scontrol update NodeName=n2 State=DRAIN Reason=fan
    own_web_start
    expect '["g1","mixed",4,2,1024,200,4,3,[0,1,2]]' ask cluster '.nodes[] | select(.[0] == "g1") | .[:9]'
    expect '[1,70,3]' ask queue '[.running.matched, .pending.matched, .running.jobs[0].gpus]'
    expect '[0,70]' ask 'queue?search=SWEEP+held' '[.running.matched, .pending.matched]'
    metrics=$(get metrics)
    for line in 'drover_nodes{state="drain"} 1' 'drover_cpus 12' 'drover_allocated_gpus 3' \
        'drover_partition_allocated_cpus{partition="gpu"} 2' \
        'drover_jobs{partition="main",state="PENDING",reason="JobHeldUser"} 70'; do
        grep -qxF "$line" <<<"$metrics" || fail "no $line in: $metrics"
    done
    eventually expect '[2,3]' ask 'usage?seconds=60' '[.cpus[-1], .gpus[-1]] | map(round)'
    scontrol update NodeName=n2 State=RESUME
}

test_a_long_queue_is_counted_and_only_its_head_sent() {
    local i first
    first=$(submit -H -J line --wrap true)
    for i in {1..59}; do submit -H -J line --wrap "echo $i" >/dev/null; done
    own_web_start
    expect "[60,50,\"$first\"]" ask 'queue?search=line' '.pending | [.matched, (.jobs | length), .jobs[0].job]'
}

test_a_job_is_explained_as_drover_why_does() {
    local job
    job=$(submit -J $'caf\xe9' -t 5 --mem 200 --wrap 'exit 3')
    await_end "$job"
    own_web_start
    expect 'its script exited with 3' ask "job?id=$job" '.lines[] | select(.label == "Why") | .text'
    expect 'ended FAILED' ask "job?id=$job" '.timeline[-1].text'
    expect '["caf�",3,300,209715200]' ask "job?id=$job" '[.job.name, .job.exit_code, .use.time.granted, .use.memory.granted]'
}

test_it_drops_root_and_shows_what_its_user_may_see() {
    needs_root
    local hers his
    hers=$(as ada sbatch --parsable -H --wrap true)
    his=$(as bob sbatch --parsable -H --wrap true)
    web_start
    expect nobody words ps -o user= -p "$web"
    expect 0 ask queue .pending.total
    web_stop
    web_start --user ada
    expect "$hers" ask queue '.pending.jobs[].job'
    refused 22 "no job $his that you may see" get "api/job?id=$his"
}

test_it_outlasts_the_controller() {
    own_web_start
    crash controller
    expect_match '<title>' get ''
    revive
    eventually expect test ask cluster .cluster
}
