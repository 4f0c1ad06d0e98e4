#!/bin/sh
# Runs in the guest: attaches rbperf to a workload, as E2E::Processes#attach does on the host.
# Usage: record.sh RBPERF RESULT FLAGS COMMAND...     Leaves RESULT.{pb.gz,json,err,status}.
set -u
rbperf=$1 result=$2 flags=$3
shift 3
cd "$(mktemp -d)" || exit

# Copies input to the log up to a line with this start. Polling would take a whole emulated core.
log_until() {
	while IFS= read -r line; do
		printf '%s\n' "$line" >>log
		case $line in "$1"*) return ;; esac
	done
}

mkfifo gate target.err rbperf.err
WORKLOAD_GATE=1 "$@" <gate >truth.json 2>target.err &
target=$!
exec 3>gate 4<target.err
log_until ready <&4

# shellcheck disable=SC2086 # a list of words
"$rbperf" record -p $target -o profile.pb.gz $flags 2>rbperf.err 3>&- &
recorder=$!
exec 5<rbperf.err
log_until Recording <&5
echo >&3
log_until "done" <&4
kill -TERM $recorder
cat <&5 >>log
wait $recorder
echo $? >"$result.status"
exec 3>&-
wait $target

cp log "$result.err"
cp truth.json "$result.json"
cp profile.pb.gz "$result.pb.gz"
