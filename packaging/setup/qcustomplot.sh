# shellcheck shell=bash
# Fetches QCustomPlot's source. conda-forge has no build of it, and a distribution's would not match the locked Qt.

fetch_qcustomplot_from_debian() {
    local mirror pool
    type -P apt-get patch >/dev/null || return
    # shellcheck disable=SC2016 # $(REPO_URI) is apt's own placeholder.
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m1 '^http.*/debian/$') || return
    pool=${mirror}pool/main/q/qcustomplot/qcustomplot_2.1.0+dfsg1
    download_file "$pool.orig.tar.gz" b633167e3d4352ea5aa66bb7d51f7db43b82558cdab9231823ae8af338ab22d4 source.tar.gz &&
        download_file "$pool-3.1.debian.tar.xz" \
            d176bc930aae1f5e3152fa55a6488c21791db4efc0fcc243998aedee1338ce4c fixes.tar.xz &&
        tar -xf source.tar.gz --strip-components=1 --exclude=documentation --exclude=examples &&
        tar -xOf fixes.tar.xz debian/patches/02_fix_header_build.patch | patch --binary --silent -p1
}

fetch_qcustomplot_from_upstream() {
    download_file https://www.qcustomplot.com/release/2.1.1/QCustomPlot-source.tar.gz \
        5e2d22dec779db8f01f357cbdb25e54fbcf971adaee75eae8d7ad2444487182f source.tar.gz &&
        tar -xf source.tar.gz --strip-components=1
}

fetch_qcustomplot() {
    local staging_directory
    export PLACELENS_QCUSTOMPLOT=${PLACELENS_QCUSTOMPLOT:-${cache:?}/qcustomplot-2.1}
    [[ -f $PLACELENS_QCUSTOMPLOT/qcustomplot.cpp ]] && return
    staging_directory=$(mktemp -d "$cache/qcustomplot.XXXXXX")
    if ! (cd "$staging_directory" && { fetch_qcustomplot_from_debian || fetch_qcustomplot_from_upstream; }); then
        rm -rf "$staging_directory"
        exit_with_error "could not fetch QCustomPlot 2.1." \
            "Unpack its source, and set PLACELENS_QCUSTOMPLOT to that directory."
    fi
    mv -T "$staging_directory" "$PLACELENS_QCUSTOMPLOT"
}
