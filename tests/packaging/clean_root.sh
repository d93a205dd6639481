#!/usr/bin/env bash
# usage: clean_root.sh DIRECTORY
# Tests both packages in build/packages as an unprivileged user, in a minimal Debian chroot created in DIRECTORY, and
# saves a screenshot of each there. Requires root, debootstrap, Xvfb, Weston, xdotool and ImageMagick.
set -euo pipefail

package_directory=$(dirname "$(readlink -f "$0")")/../../build/packages
output_directory=$(readlink -f "$1")
root=$output_directory/root
sample=(sample:encoder --dim batch=1 --dim seq=128)

# run_in_chroot USER COMMAND...
run_in_chroot() {
    # shellcheck disable=SC2016
    unshare --mount sh -c 'mount -t proc proc "$0/proc" && mount --rbind /sys "$0/sys" && exec chroot "$@"' "$root" \
        --userspec="$1:$1" "$root" env -i -C /home/user HOME=/home/user LANG=C.UTF-8 DISPLAY="${DISPLAY:-}" \
        PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive "${@:2}"
}

# test_package NAME CLI_EXECUTABLE GUI_EXECUTABLE
test_package() {
    run_in_chroot user "$2" place "${sample[@]}" --target z17 -o plan.json
    run_in_chroot user "$2" run "${sample[@]}" --verify -o run.json
    run_in_chroot user timeout 60 "$3" plan.json --run &
    local window
    window=$(timeout 60 xdotool search --sync --name 'plan.json\*') # "*" appears when the run finishes.
    sleep 1
    import -window root "$output_directory/$1.png"
    kill "$(xdotool getwindowpid "$window")"
    wait $! || true
}

# The compositor renders to the X server. DISPLAY is empty for the GUI, so the GUI must use Wayland.
test_wayland() {
    XDG_RUNTIME_DIR=$root/tmp weston --backend=x11-backend.so --use-pixman --width=1366 --height=768 \
        --socket=wayland --log="$output_directory/weston.log" &
    local compositor_pid=$! status=0
    sleep 3
    chmod 777 "$root/tmp/wayland"
    DISPLAY='' run_in_chroot user env WAYLAND_DISPLAY=/tmp/wayland timeout 10 \
        /opt/PlaceLens.AppImage plan.json --run &
    sleep 8
    import -window root "$output_directory/wayland.png"
    wait $! || status=$?
    kill "$compositor_pid"
    ((status == 124)) # The GUI ran until the timeout.
}

mkdir -p "$output_directory"
[[ -d $output_directory/base ]] || debootstrap --variant=minbase bookworm "$output_directory/base" >/dev/null
rm -rf "$root"
cp -a "$output_directory/base" "$root"
chroot "$root" useradd --create-home user
cp "$package_directory"/*.AppImage "$root/opt/PlaceLens.AppImage"
cp "$package_directory"/*.deb "$root/opt/placelens.deb"

coproc screen { exec Xvfb -displayfd 1 -screen 0 1366x768x24 -noreset; }
server_pid=$!
trap 'kill $server_pid' EXIT
read -r display_number <&"${screen[0]}"
export DISPLAY=:$display_number

test_package appimage /opt/PlaceLens.AppImage /opt/PlaceLens.AppImage
test_wayland
run_in_chroot user /opt/PlaceLens.AppImage targets | grep 'no OpenCL driver.*Install'
run_in_chroot root apt-get install --yes --no-install-recommends /opt/placelens.deb >/dev/null
test_package deb placelens placelens-gui

run_in_chroot root apt-get install --yes --no-install-recommends pocl-opencl-icd >/dev/null
for program in placelens /opt/PlaceLens.AppImage; do
    run_in_chroot user "$program" run sample:cnn --target opencl --policy qualifying --repeat 1 --verify -o run.json
done
run_in_chroot root apt-get purge --yes placelens >/dev/null
[[ ! -e $root/usr/lib/placelens ]]
echo "Both packages work. Look at the screenshots in $output_directory."
