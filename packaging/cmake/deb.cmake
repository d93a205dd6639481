# For `cpack --config`: packages the directory PLACELENS_INSTALL_TREE as a .deb.
set(CPACK_GENERATOR DEB)
set(CPACK_INSTALLED_DIRECTORIES "$ENV{PLACELENS_INSTALL_TREE};.")
set(CPACK_PACKAGE_NAME placelens)
set(CPACK_PACKAGE_FILE_NAME placelens)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "places the ops of an ONNX model on hardware by cost model")
set(CPACK_PACKAGE_DESCRIPTION "PlaceLens shows where each op should run, why, how long it will take, and how
long it really took, on an IBM Z NNPA, a CPU or a GPU.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE amd64)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "The PlaceLens project")
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.28), fontconfig-config, xkb-data")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS opencl-icd)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz) # The dpkg of systems as old as glibc 2.28 cannot read zstd.
set(CPACK_DEBIAN_COMPRESSION_LEVEL 2)
set(CPACK_THREADS 0)
