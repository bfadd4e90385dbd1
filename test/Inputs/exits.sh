# exits.sh STATUS COMMAND...: succeeds if the command ends with exactly that status.
wanted=$1
shift
"$@"
status=$?
if [ "$status" -ne "$wanted" ]; then
  echo "exit status $status, but expected $wanted" >&2
  exit 1
fi
