#!/usr/bin/env bash
# Builds kremote from the action's own checkout, unless an earlier job did, and puts it first on PATH.
set -euo pipefail

home=$RUNNER_TEMP/kremote
if [ ! -x "$home/build/kremote" ]; then
  command -v go >/dev/null || { echo "::error::building kremote needs Go: run actions/setup-go first" && exit 1; }
  CGO_ENABLED=0 GOTOOLCHAIN=auto go build -C "$GITHUB_ACTION_PATH/../.." -trimpath -o "$home/build/kremote" ./cmd/kremote
fi
"$home/build/kremote" install "$home/bin"
echo "$home/bin" >>"$GITHUB_PATH"
