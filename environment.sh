# Sourced by the run_*.sh scripts, which set $ROOT. Makes the environment $VENV from requirements.txt,
# unless it is already up to date. DEEP_SPEECH_VENV moves it; PYTHON picks the Python.

VENV=${DEEP_SPEECH_VENV:-$ROOT/.venv}
VERSION=$(cat "$ROOT/.python-version")

has_version() {
    [ "$("$1" -c 'import sys; print(*sys.version_info[:2], sep=".")' 2>/dev/null)" = "$VERSION" ]
}

find_python() {
    for candidate in ${PYTHON:-python$VERSION python3 python}; do
        if has_version "$candidate"; then
            echo "$candidate"
            return
        fi
    done
    echo "error: deep-speech needs Python $VERSION. Install it, or name it with PYTHON=/path/to/python." >&2
    return 2
}

# install_once NAME PIP_ARGUMENTS...
install_once() {
    stamp="$VENV/.installed-$1"
    shift
    wanted=$(echo "$ROOT" | cat - "$ROOT/requirements.txt" "$ROOT/pyproject.toml" | cksum)
    if [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ]; then
        echo "Installing $* into $VENV" >&2
        (cd "$ROOT" && "$VENV/bin/python" -m pip install --quiet "$@") >&2
        echo "$wanted" >"$stamp"
    fi
}

if [ ! -x "$VENV/bin/pip" ]; then
    python=$(find_python)
    "$python" -m venv "$VENV"
elif ! has_version "$VENV/bin/python"; then
    echo "error: $VENV has another Python than $VERSION. Delete it, and run this again." >&2
    exit 2
fi
VENV=$(cd "$VENV" && pwd)
install_once requirements -r requirements.txt
