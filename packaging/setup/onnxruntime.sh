# shellcheck shell=bash
# Installs ONNX Runtime's wheel. The programs load its library, and the tests and benchmarks import its Python package.

# install_wheels LOCK_FILE NAME: sets $installed_wheels.
install_wheels() {
    local staging_directory
    installed_wheels=${cache:?}/$2-$(sha256sum <"$1" | cut -c1-12)
    [[ -d $installed_wheels ]] && return
    staging_directory=$(mktemp -d "$cache/$2.XXXXXX")
    if ! python3 -m pip install --quiet --no-deps --require-hashes --root-user-action=ignore \
        --target "$staging_directory" --requirement "$1" >&2; then
        rm -rf "$staging_directory"
        exit_with_error "could not install the wheel that $1 names."
    fi
    mv -T "$staging_directory" "$installed_wheels"
}

install_onnxruntime() {
    install_wheels "${packaging:?}/onnxruntime.lock" onnxruntime
    export PLACELENS_ONNXRUNTIME=$installed_wheels ORT_DISABLE_TELEMETRY=1
}

# install_test_dependencies BUILD_DIRECTORY: installs WebGPU on lavapipe and OpenSSH, and links them into that directory.
install_test_dependencies() {
    install_environment "$packaging/test_environment.lock" test
    ln -sfn "${installed_environment:?}" "$1/test-environment"
    # The plugin finds the Vulkan loader through LD_LIBRARY_PATH, which must not expose the prefix's other libraries.
    mkdir -p "$installed_environment/vulkan-loader"
    ln -sfn ../lib/libvulkan.so.1 "$installed_environment/vulkan-loader/libvulkan.so.1"
    install_wheels "$packaging/test_wheels.lock" test-wheels
    ln -sfn "$installed_wheels" "$1/test-wheels"
}
