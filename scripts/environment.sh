# Sourced by the other scripts: installs the checkout, with any extras named in $EXTRAS, into a
# virtual environment for $PYTHON, and activates it.
cd "$(dirname "$0")/.."
python="${PYTHON:-python3}"
venv=".venv-$("$python" -c 'import sys; print(*sys.version_info[:2], sep=".")')"
[ -x "$venv/bin/python" ] || "$python" -m venv "$venv"
. "$venv/bin/activate"
[ -x "$venv/bin/uv" ] || python -m pip install --quiet --disable-pip-version-check uv
uv pip install --quiet --editable ".${EXTRAS:+[$EXTRAS]}"
