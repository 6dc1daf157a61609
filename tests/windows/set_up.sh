#!/usr/bin/env bash
# Makes a Wine prefix with two Windows Pythons, for `make test-windows`: set_up.sh CONDA FOLDER
set -euo pipefail
conda=$1
folder=$2
here=$(dirname "$0")

if ! command -v wine >/dev/null || ! command -v ld >/dev/null; then
    if ! command -v apt-get >/dev/null; then
        echo "Install Wine 8 or later and binutils with this system's package manager, and run make again." >&2
        exit 1
    fi
    as_root=()
    if [ "$(id -u)" != 0 ]; then as_root=(sudo); fi
    "${as_root[@]}" apt-get update --quiet
    "${as_root[@]}" apt-get install --quiet --yes --no-install-recommends wine wine64 binutils
fi

rm -rf "$folder"
mkdir -p "$folder"
# 3.11 stands for QGIS's Python, and 3.10 for that of an earlier QGIS. 3.12 does not run on Wine 8.
for version in 3.11 3.10; do
    CONDA_SUBDIR=win-64 "$conda" create --yes --quiet -p "$folder/python-$version" \
        --override-channels -c conda-forge "python=$version"
    # conda puts pip where Linux would look for it, and Windows cannot tell that lib from Lib.
    rm -rf "$folder/python-$version/lib"
done

# Without the overrides, Wine asks to download .NET and a browser.
WINEPREFIX=$folder/prefix WINEDEBUG=-all WINEDLLOVERRIDES="mscoree,mshtml=" wine winecfg -v win10
# PyTorch needs Microsoft's C and C++ libraries, where Wine has only part of them.
system=$folder/prefix/drive_c/windows/system32
cp "$folder"/python-3.11/{ucrtbase,msvcp140*,vcruntime140*,vcomp140}.dll "$system"
# safetensors takes random numbers from a library that Wine 8 lacks. This one passes the call on.
if [ ! -e "$system/bcryptprimitives.dll" ]; then
    echo "EXPORTS ProcessPrng = advapi32.SystemFunction036" >"$folder/random.def"
    ld -m i386pep --shared --entry 0 -o "$system/bcryptprimitives.dll" "$folder/random.def"
fi

"$here/python.sh" "$folder" -m ensurepip
"$here/python.sh" "$folder" -m pip install --quiet --no-warn-script-location -r "$here/requirements.txt"
