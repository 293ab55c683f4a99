# Sourced from the repository's root. Unpacks the release's source, once, into $released.
commit=328c42c098c4da6778b3aab8a29e9693a0d00f00
released=$PWD/target/released/${commit:0:7}

if [ ! -d "$released" ]; then
    if ! git cat-file -e "$commit"; then
        echo "error: this clone lacks the released commit; run: git fetch --unshallow" >&2
        exit 1
    fi
    rm -rf "$released.partial"
    mkdir -p "$released.partial"
    git archive "$commit" | tar -x -C "$released.partial"
    mv "$released.partial" "$released"
fi
