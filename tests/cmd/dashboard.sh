# The dashboard of drover web, in Chromium. Screenshots are left in $SCREENSHOTS, if that is set.

# shellcheck source=tests/harness/web.bash
source "$TESTS/harness/web.bash"

# driver METHOD PATH [JSON]: a WebDriver command. Prints its value.
driver() { curl -sS --noproxy '*' --fail-with-body -X "$1" "$session$2" ${3:+-d "$3"} | jq -r .value; }

browser_start() {
    local flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
        --disable-component-update --disable-sync --no-proxy-server '--window-size=1280,1000'
        '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' "--user-data-dir=$PWD/profile")
    ((EUID != 0)) || flags+=(--no-sandbox)
    HOME=$PWD chromedriver --port=0 >driver.out &
    chromedriver=$! session=''
    trap '[[ ! $session ]] || driver DELETE "" || true; kill $chromedriver; web_stop' EXIT
    eventually grep -q 'started successfully' driver.out
    session=http://127.0.0.1:$(sed -nE 's/.*successfully on port ([0-9]+).*/\1/p' driver.out)/session
    session+=/$(driver POST '' "$(lines "${flags[@]}" | jq -Rn '{capabilities: {alwaysMatch: {
        "goog:chromeOptions": {args: [inputs]}, "goog:loggingPrefs": {browser: "SEVERE"}}}}')" | jq -r .sessionId)
}

visit() { driver POST /url "$(jq -n --arg url "$site/$1" '{$url}')" >/dev/null; }
run() { driver POST /execute/sync "$(jq -n --arg script "$1" '{$script, args: []}')"; }
text_of() { run "return document.querySelector('$1').innerText"; }
shows() { eventually expect_match "$2" text_of "$1"; }
found() { driver POST /element "$(jq -n --arg value "$1" '{using: "css selector", $value}')" | jq -r '.[]'; }
click() { driver POST "/element/$(found "$1")/click" '{}'; }
type_into() { driver POST "/element/$(found "$1")/value" "$(jq -n --arg text "$2" '{$text}')"; }
screenshot() { [[ ! ${SCREENSHOTS:-} ]] || driver GET /screenshot | base64 -d >"$SCREENSHOTS/$1.png"; }

test_a_user_finds_a_job_and_learns_why() {
    local name='<b id=forged>&amp;' failed running waiting
    failed=$(submit -J "$name" -t 5 --wrap 'exit 3')
    running=$(submit -w n1 -c8 -t 10 --wrap 'exec sleep 300')
    await_start "$running"
    waiting=$(submit -w n1 -c8 -J hopeful --wrap true)
    await_end "$failed"
    web_start --user "$(id -un)"
    browser_start

    visit ''
    shows '#entrance' 'paste its token'
    driver POST /se/log '{"type": "browser"}' >/dev/null # The refusals so far.
    visit "#token=$token"
    shows '#figures' 'CPUs.25% *8 of 32'
    expect '' run 'return location.hash'
    shows '#charts' 'Jobs waiting'
    shows '#jobs' "$running.*running"
    expect true run 'const [r, , b] = document.querySelector("canvas").getContext("2d").getImageData(9, 30, 1, 1).data;
        return b > r + 100'
    scontrol update NodeName=n4 State=DRAIN Reason=fan
    shows '#node-legend' '1 drain'
    screenshot overview

    click 'button[value=pending]'
    type_into '#search' hopeful
    shows '#groups' '0 running.*1 pending'
    click '#jobs a'
    shows '#job' "Job $waiting .*PENDING \(Resources\).*Blocker.*job $running of"
    screenshot waiting

    visit "#job=$failed"
    shows '#job' 'of 5m.*its script exited with 3.*Timeline.*ended FAILED'
    expect "$failed $name" text_of h1
    expect null run 'return document.getElementById("forged")'
    screenshot failed
    expect '[]' driver POST /se/log '{"type": "browser"}'
}

# These nodes have no agents, which is all the same to the page.
test_ten_thousand_nodes_fit_on_the_map() {
    lines 'NodeName=x[00001-10000] CPUs=64 RealMemory=256000 Gres=gpu:4' GresTypes=gpu \
        'PartitionName=wide Nodes=x[00001-10000]' >>"$LAB/slurm.conf"
    scontrol reconfigure
    web_start --user "$(id -un)"
    browser_start
    visit "#token=$token"
    shows '#map' 'wide.*10,000 nodes.*0 of 40,000 GPUs'
    expect true run 'return [...document.querySelectorAll("canvas")].every(({ height }) => height < innerHeight)'
    expect true run 'return document.querySelectorAll("*").length < 2000'
    expect_match $'\ndrover_partition_gpus\\{partition="wide"\\} 40000\n' get metrics
    screenshot wide
}
