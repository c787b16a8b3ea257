#!/usr/bin/env bash
# Turns the action's inputs into variables for the rest of the job.
set -euo pipefail

home=$RUNNER_TEMP/kremote
mkdir -p "$home/cache"
set_variable() { printf 'KUSTOMIZE_REMOTE_%s=%s\n' "$1" "$2" >>"$GITHUB_ENV"; }
set_file() {
  (umask 077 && printf '%s\n' "$2" >"$home/$1")
  set_variable "$1" "$home/$1"
}

case $CACHE in
  true | false) echo "cache=$CACHE" >>"$GITHUB_OUTPUT" ;;
  auto) echo "cache=${PRIVATE:-false}" >>"$GITHUB_OUTPUT" ;;
  *) echo "::error::the input cache must be true, false or auto" && exit 1 ;;
esac
case $PROXY in
  *[[:space:]]*) echo "::error::the input proxy must be one URL, with no space or line break" && exit 1 ;;
esac

set_variable CACHE_DIR "$home/cache"
set_variable MAX_SIZE "${KUSTOMIZE_REMOTE_MAX_SIZE:-256MiB}"
[ -z "$PROXY" ] || set_variable PROXY "$PROXY"
[ -z "$PROXY_TOKEN" ] || set_file TOKEN_FILE "$PROXY_TOKEN"
[ -z "$PROXY_CA" ] || set_file PROXY_CA "$PROXY_CA"

# The runner's copy of an action has no commit id, so the sources name the program.
cd "$GITHUB_ACTION_PATH/../.."
source=$(find go.mod go.sum cache cmd fetcher internal urlparse -type f | LC_ALL=C sort | git hash-object --stdin-paths | git hash-object --stdin)
echo "source=$source" >>"$GITHUB_OUTPUT"
