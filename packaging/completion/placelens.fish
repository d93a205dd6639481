# `placelens complete` prints the candidates, and fish adds file names.
complete -c placelens -a '(placelens complete (commandline -opc)[2..] (commandline -ct) 2>/dev/null)'
