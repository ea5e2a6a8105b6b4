#!/bin/sh
# Which gcc flags decide the code size of workload.c? Stop it at any time: run again, it resumes.
# Further options go to `subcube learn`, as in: sh examples/learn_gcc.sh --budget 400
examples=$(dirname "$0")
export examples
exec subcube learn --inputs "$examples/gcc_flags.txt" --budget 120 --jobs 2 --timeout 60 \
    --journal gcc.journal -o gcc.json --command '
        built=$(mktemp) && trap "rm -f \"\$built\"" EXIT &&
        gcc "$@" -c "$examples/workload.c" -o "$built" &&
        size "$built" | awk "NR == 2 { print \$1 }"' "$@"
