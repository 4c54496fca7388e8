#!/bin/sh
# The kernel and a twin with no `abs` differ for every negative number, so a correct ptxas cannot give both one binary.
assemble() {
    sed "s/abs\.s32/$1.s32/" ptxas-abs.ptx > "$TMPDIR/kernel.ptx"
    ptxas --gpu-name sm_90 "$TMPDIR/kernel.ptx" --output-file "$TMPDIR/$1.cubin" || exit 125
}

assemble abs
assemble mov
if cmp --silent "$TMPDIR/abs.cubin" "$TMPDIR/mov.cubin"; then
    echo "wrong: the machine code is the same with and without abs"
    exit 1
fi
