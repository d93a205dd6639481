# shellcheck shell=bash
# Makes the AppImage and the .deb from one install tree.

# build_runtime FILE
build_runtime() {
    install_environment "${packaging:?}/appimage/environment.lock" appimage
    # A static glibc before 2.34 has threads only if all of libpthread is linked.
    g++ -std=c++23 -Os -Wall -Wextra -Werror -I"$packaging/.." -isystem "$PLACELENS_ENV/include" -static -s \
        "$packaging"/appimage/*.cpp "${installed_environment:?}/lib/libzstd.a" \
        -Wl,--gc-sections,--whole-archive -lpthread -Wl,--no-whole-archive -o "$1"
    printf 'AI\002' | dd of="$1" bs=1 seek=8 conv=notrunc status=none # The type 2 AppImage magic bytes.
}

# make_appimage TREE RUNTIME FILE: the tree becomes the AppDir.
make_appimage() {
    local tree=$1 runtime=$2 file=$3 size
    install -m755 "$packaging/appimage/AppRun" "$tree"
    install -m644 -D -t "$tree/fonts" "$packaging/appimage/fonts.conf" "$PLACELENS_ENV/fonts/DejaVuSans.ttf"
    ln -s usr/share/applications/placelens.desktop usr/share/icons/hicolor/scalable/apps/placelens.svg "$tree"
    ln -s placelens.svg "$tree/.DirIcon"
    # The -no-* options disable the SquashFS features that appimage/squash_image.cpp does not support.
    mksquashfs "$tree" "$tree.squashfs" -comp zstd -Xcompression-level 12 -b 1M -all-root -quiet -no-progress \
        -no-fragments -no-hardlinks -no-sparse -no-xattrs
    cat "$runtime" "$tree.squashfs" >"$tree.AppImage"
    size=$(stat --format=%s "$tree.AppImage")
    ((size < 130000000)) || exit_with_error "the AppImage is $size bytes; the limit is 130 MB."
    chmod +x "$tree.AppImage"
    mv "$tree.AppImage" "$file"
}

# make_deb TREE VERSION OUTPUT_DIRECTORY
make_deb() {
    PLACELENS_INSTALL_TREE=$1 cpack --config "$packaging/cmake/deb.cmake" -R "$2" -B "$1.cpack" >/dev/null
    mv "$1.cpack"/*.deb "$3"
}

# parse_package_options [--no-deb] [--runtime FILE]: sets $build_deb and $appimage_runtime.
parse_package_options() {
    build_deb=true appimage_runtime=
    while [[ $# -gt 0 ]]; do
        case $1 in
        --no-deb) build_deb=false ;;
        --runtime)
            shift
            [[ -f ${1:-} && $(od -An -tx1 -j8 -N3 "$1") == ' 41 49 02' ]] ||
                exit_with_error "--runtime needs the file of a type 2 AppImage runtime, and '${1:-}' is not one."
            appimage_runtime=$1
            ;;
        *) exit_with_error "package has no option '$1'. See ./dev help." ;;
        esac
        shift
    done
}

# make_packages BUILD_DIRECTORY: writes the packages to BUILD_DIRECTORY/packages.
make_packages() (
    local packages=$1/packages staging_directory=$1/packaging version
    umask 022
    version=$("$1/bin/placelens" --version)
    version=${version##* }
    rm -rf "$packages" "$staging_directory"
    mkdir -p "$packages" "$staging_directory"
    cmake --install "$1" --prefix "$staging_directory/tree/usr" >/dev/null
    if $build_deb; then make_deb "$staging_directory/tree" "$version" "$packages"; fi
    [[ -n $appimage_runtime ]] || build_runtime "$staging_directory/runtime"
    make_appimage "$staging_directory/tree" "${appimage_runtime:-$staging_directory/runtime}" \
        "$packages/PlaceLens-$version-x86_64.AppImage"
    rm -rf "$staging_directory"
    du --si "$packages"/*
)
