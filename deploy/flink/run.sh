#!/usr/bin/env bash
# Runs the job on a Flink cluster of this machine. It takes the flags of `recordmill run`, or
# `predict` and its flags.
#
# It needs Java 11 or 17, and Maven. The workers are separate processes, in an environment that has
# the installed package and not the checkout. Set PARALLELISM for more than two.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
"$root/run_local.sh" install
python=$root/.venv/bin/python
beam=$("$python" -c 'from importlib.metadata import version; print(version("apache-beam"))')

cache=${XDG_CACHE_HOME:-$HOME/.cache}/recordmill
jar=$cache/flink-job-server-$beam.jar
if [[ ! -f $jar ]]; then
  echo "Assembling Beam's Flink job server from Maven Central." >&2
  mvn -B -q -f "$root/deploy/flink/pom.xml" -Dbeam.version="$beam" -Djar.directory="$cache" package
fi

work=$(mktemp -d)
trap '[[ -z ${pool:-} ]] || kill -- "-$pool" 2>/dev/null; rm -rf "$work"' EXIT
"$python" -m venv --without-pip "$work/workers"
purelib='import sysconfig; print(sysconfig.get_path("purelib"))'
site=$("$work/workers/bin/python" -c "$purelib")
"$python" -c "$purelib" >"$site/dependencies.pth"
wheel=$("$python" -c 'import pathlib, sys; from pipeline.runtime import shipping
print(shipping.build_wheel(pathlib.Path(sys.argv[1])))' "$work")
"$python" -m pip install --quiet --disable-pip-version-check --no-deps --target "$site" "$wheel"

mkfifo "$work/address"
cp "$root/deploy/flink/worker_pool.py" "$work"
set -m # The pool gets a process group of its own, so that its workers end with it.
(cd "$work" && PATH=$work/workers/bin:$PATH exec python worker_pool.py address 2>workers.log) &
pool=$!
set +m
read -r address <"$work/address"

parallelism=${PARALLELISM:-2}
command=run
[[ ${1:-} != predict ]] || { command=$1 && shift; }
"$python" -m pipeline "$command" --runner=FlinkRunner --flink_version=1.20 \
  --flink_job_server_jar="$jar" --flink_master='[local]' \
  --parallelism="$parallelism" --sdk_worker_parallelism="$parallelism" \
  --environment_type=EXTERNAL --environment_config="$address" --environment_cache_millis=60000 "$@"
