#!/usr/bin/env bash
# Installs xlalab as a user would, outside the checkout and without jax, and uses it.
# Usage: check_install.sh UV
set -euo pipefail
uv=$(realpath "$1")
checkout=$PWD
work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
folder="$work/mes études à moi"
export XLALAB_HOME="$work/home"

install() {
    "$uv" pip install --quiet --compile-bytecode --python "$work/env" -c "$checkout/requirements.lock" "$@"
}

"$uv" build --quiet --wheel --out-dir "$work/dist"
"$uv" venv --quiet --python .venv/bin/python "$work/env"
mkdir "$folder"
cd "$folder"

install "$work"/dist/*.whl
chmod -R a-w "$work/env"
# Root may write anywhere, so what shows that nothing was written is that nothing is newer than this.
touch "$work/installed"
"$work/env/bin/xlalab" run shapes --set depth=1 --variants old,new --out "première.jsonl"
"$work/env/bin/xlalab" compare "première.jsonl" --format html >report.html
"$work/env/bin/python" "$checkout/scripts/check_installed_lab.py"
written=$(find "$work/env" -type f -newer "$work/installed")
[ -z "$written" ] || { echo "wrote into the installation: $written"; exit 1; }

chmod -R u+w "$work/env"
install --reinstall-package xlalab "xlalab @ git+file://$checkout"
"$work/env/bin/xlalab" list >/dev/null
"$work/env/bin/python" "$checkout/scripts/check_installed_lab.py"
echo "The wheel and the git URL both install and run."
