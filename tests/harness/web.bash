# What the tests of drover web share.

# web_start [OPTION...]: sets $site and $token. The server ends with the test.
web_start() {
    local url
    mkfifo address
    drover web --port 0 "$@" >address 2>>"$LAB/web.log" &
    web=$!
    trap web_stop EXIT
    read -r url <address
    rm address
    site=${url%%/#*} site=${site%/} token=${url##*=}
}

web_stop() { trap - EXIT && kill "$web" && wait "$web"; }

get() { curl -sS --noproxy '*' --fail-with-body -H "Authorization: Bearer $token" "$site/$1"; }
