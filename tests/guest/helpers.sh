# shellcheck shell=sh
# Functions for the scripts that run in the guest.

# A multiple of every window length that divides a day.
CLOCK_ZERO=1728000000

# set_clock SECONDS: sets the wall clock to that long after the start of a window.
set_clock() {
    date -s "@$((CLOCK_ZERO + $1))" >/dev/null
}

# sleep_until SECONDS: sleeps until that time on set_clock's scale, and fails if it has passed.
# The emulator skips idle time, so this takes next to none.
sleep_until() {
    remaining=$((CLOCK_ZERO + $1 - $(date +%s)))
    if [ "$remaining" -lt 0 ]; then
        echo "sleep_until $1: that was ${remaining#-} s ago" >&2
        return 1
    fi
    sleep "$remaining"
}

# wait_for COMMAND...: repeats the command until it succeeds, for up to five minutes.
wait_for() {
    for _ in $(seq 300); do
        "$@" && return
        sleep 1
    done
    echo "timed out waiting for: $*" >&2
    return 1
}

# gmond_xml: prints gmond's XML.
gmond_xml() {
    nc 127.0.0.1 8649
}

# start_gmond: starts gmond on /etc/gmond.conf and waits until it answers.
start_gmond() {
    gmond -c /etc/gmond.conf &
    wait_for gmond_xml >/dev/null 2>&1
}
