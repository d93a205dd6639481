# shellcheck shell=bash
# Installs conda-forge environments into the user's cache directory, so that checkouts share them and may have any path.

packaging=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${PLACELENS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/placelens}
micromamba_url=${PLACELENS_MICROMAMBA_URL:-https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0/micromamba-linux-64}

exit_with_error() {
    echo "dev: $*" >&2
    exit 1
}

# download_file URL SHA256 FILE
download_file() {
    curl --fail --silent --location --connect-timeout 15 --output "$3" "$1" &&
        sha256sum --check --status <<<"$2  $3"
}

# Prints the path of a conda-compatible installer, and fetches micromamba if the user has none.
find_installer() {
    type -P micromamba || type -P mamba || type -P conda || {
        local installer=$cache/micromamba checksum
        if [[ ! -x $installer ]]; then
            mkdir -p "$cache"
            if ! checksum=$(curl --fail --silent --location "$micromamba_url.sha256") ||
                ! download_file "$micromamba_url" "${checksum%% *}" "$installer.part"; then
                exit_with_error "could not fetch and verify $micromamba_url. Put micromamba, mamba or conda on PATH."
            fi
            chmod +x "$installer.part"
            mv "$installer.part" "$installer"
        fi
        echo "$installer"
    }
}

# install_environment SPECIFICATION NAME: sets $installed_environment.
install_environment() {
    local installer
    [[ $cache != *[[:space:]]* ]] ||
        exit_with_error "the compiler does not work from $cache, whose path has a space." \
            "Set PLACELENS_CACHE to another directory."
    installed_environment=$cache/$2-$(sha256sum <"$1" | cut -c1-12)
    [[ -f $installed_environment/.complete ]] && return
    installer=$(find_installer)
    mkdir -p "$cache"
    (
        flock 9
        [[ -f $installed_environment/.complete ]] && exit
        echo "Installing the $2 environment into $installed_environment" >&2
        rm -rf "$installed_environment"
        # micromamba infers a file's format from its extension, so the package specs are passed as arguments.
        mapfile -t packages < <(grep -v '^#' "$1")
        "$installer" create --yes --quiet --prefix "$installed_environment" --override-channels \
            --channel conda-forge "${packages[@]}" >&2
        touch "$installed_environment/.complete"
    ) 9>"$cache/install.lock"
}

activate_environment() {
    install_environment "$packaging/environment.lock" build
    export PLACELENS_ENV=$installed_environment
    export PATH=$PLACELENS_ENV/bin:$PATH
    export CCACHE_DIR=${CCACHE_DIR:-$cache/ccache} CCACHE_BASEDIR=${packaging%/*}
}

# write_lock_file NAME COMMENT: solves NAME.txt into NAME.lock.
write_lock_file() {
    install_environment "$packaging/$1.txt" solved
    {
        echo "# $2 Regenerate with ./dev lock."
        find "$installed_environment/conda-meta" -name '*.json' -printf '%f\n' |
            sed -E 's/^(.*)-([^-]*)-([^-]*)\.json$/\1==\2=\3/' | LC_ALL=C sort
    } >"$packaging/$1.lock"
    rm -rf "$installed_environment"
}
