# What the install tests ask of an installed loader.
# shellcheck shell=sh

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# prints PATTERN COMMAND...: the command succeeds, and a line of its output matches.
prints() {
    pattern=$1
    shift
    output=$("$@") || fail "$* ended with status $?: $output"
    echo "$output" | grep -Eq -- "$pattern" || fail "$* did not print /$pattern/: $output"
}

# loader_is NAME [WRAPPER...]: clinfo finds PoCL, through the loader of that name.
loader_is() {
    name=$1
    shift
    prints "ICD loader Name +$name\$" "$@" clinfo
    prints 'Platform Name +Portable Computing Language' echo "$output"
}

# command_works PATH: the doctor finds PoCL healthy, and `run` puts this loader in charge.
command_works() {
    prints 'Portable Computing Language' env OCL_LOADER_SELECT=pocl "$1" doctor
    loader_is ocl-loader "$1" run --
}

# client_runs DIRECTORY [COMPILER FLAG...]: the client, built through pkg-config, runs its kernel.
client_runs() {
    client=$1
    shift
    flags=$(pkg-config --cflags --libs OpenCL)
    # shellcheck disable=SC2086 # a list of words
    cc -Wall -Werror "$client/client.c" $flags "$@" -o client
    prints 'a kernel ran' ./client
}
