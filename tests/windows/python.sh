#!/usr/bin/env bash
# Runs the Windows Python that set_up.sh made: python.sh FOLDER ARGUMENT...
set -euo pipefail
folder=$1
shift

export WINEPREFIX=$folder/prefix WINEDEBUG=-all
native=ucrtbase,msvcp140,msvcp140_1,msvcp140_2,msvcp140_atomic_wait,vcruntime140,vcruntime140_1,vcomp140
export WINEDLLOVERRIDES="$native=n,b;mscoree,mshtml="
# Intel's OpenMP asks about the processors in a way that Wine cannot answer.
export KMP_AFFINITY=disabled
# Wine names files by the locale.
export LC_ALL=C.UTF-8

run() {
    # A process that a test ended can leave its console behind, which would keep the pipe open.
    trap 'wineserver --kill || true' EXIT
    wine "$folder/python-3.11/python.exe" "$@"
}
# Python under Wine starts only if its standard streams are pipes.
true | (run "$@") 2>&1 | cat
