# Sourced by the installers beside it, which first set `cache`.

# A folder is named for its version and marked when complete, so an interrupted run is repeated.
provide() { # VARIABLE FOLDER PROGRAM INSTALLER PACKAGE
    folder="$cache/$2"
    if [ ! -e "$folder/.complete" ]; then
        rm -rf "$folder"
        mkdir -p "$cache"
        "$4" "$folder" "$5" >&2
        touch "$folder/.complete"
    fi
    announce "$1" "$folder/$3"
}

announce() { # VARIABLE VALUE
    printf "export %s='%s'\n" "$1" "$(printf %s "$2" | sed "s/'/'\\\\''/g")"
}

from_conda() {
    micromamba create --yes --quiet --prefix "$1" --channel conda-forge "$2"
}

from_npm() {
    npm install --prefix "$1" --no-audit --no-fund --no-package-lock --loglevel error "$2"
}

from_pypi() {
    python3 -m venv "$1"
    "$1/bin/pip" install --quiet --disable-pip-version-check "$2"
}
