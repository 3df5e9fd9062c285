# shellcheck shell=bash
# For the scripts that run several arena processes. Sourcing it makes the scratch folder $work. On exit,
# the processes that are still running are ended and the folder is removed.

# shellcheck source=scripts/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

work=$(mktemp -d)

clean_up() {
    local running
    running=$(jobs -p)
    if [[ -n $running ]]; then
        # shellcheck disable=SC2086 # One word for each process.
        { kill -KILL $running && wait; } 2>/dev/null || true
    fi
    rm -rf "$work"
}
trap clean_up EXIT
trap 'exit 130' INT
trap 'exit 143' TERM HUP

# build_examples NAME...: builds them and copies them to $work, where a later build can't change them.
# $features, if set, is added to the default ones.
build_examples() {
    local name built path
    built=$(cargo build --locked --features="${features:-}" --message-format json-render-diagnostics "${@/#/--example=}") ||
        die "the build failed"
    for name in "$@"; do
        path=$(sed -n "s|.*\"executable\":\"\([^\"]*/$name\)\".*|\1|p" <<<"$built")
        cp "$path" "$work/$name"
    done
}

# start NAME COMMAND...: runs it in the background with the log $work/NAME.log, and sets $started to its id.
start() {
    local log=$work/$1.log
    shift
    : >"$log"
    "$@" </dev/null >>"$log" 2>&1 &
    # shellcheck disable=SC2034 # The scripts that source this file use it.
    started=$!
}

fail_with_log() {
    tail -n 20 "$work/$1.log" >&2
    die "$2"
}

# wait_for_line NAME ID TEXT: waits up to a minute for that process to log a line that starts with TEXT.
wait_for_line() {
    local deadline=$((SECONDS + 60))
    until grep -q "^$3" "$work/$1.log"; do
        if ((SECONDS > deadline)) || ! kill -0 "$2" 2>/dev/null; then
            fail_with_log "$1" "$1 never printed \"$3\""
        fi
        sleep 0.1
    done
}

# address_of NAME ID: the address on which that process listens.
address_of() {
    wait_for_line "$1" "$2" "listening on "
    sed -n 's/^listening on //p' "$work/$1.log"
}

# summary_of NAME: the line with its ticks, ping, traffic and checksum.
summary_of() {
    grep -E '^[0-9]+ ticks, .* checksum [0-9a-f]+$' "$work/$1.log" || fail_with_log "$1" "$1 gave no checksum"
}

# expect_same_ending NAME...: fails unless they all ended on the first one's tick and checksum.
expect_same_ending() {
    local name first summary
    first=$(summary_of "$1")
    for name in "$@"; do
        summary=$(summary_of "$name")
        if [[ ${summary%% *} != "${first%% *}" || ${summary##* } != "${first##* }" ]]; then
            die "$1 ended with $first, but $name with $summary"
        fi
    done
}
