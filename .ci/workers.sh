#!/usr/bin/env bash
# Installs what tests/engines/test_workers.py needs, as root on Debian. Source it, with a virtual environment active.

workers_install() {
    local tools=$1
    # The default, version 1.3 of golang/protobuf, cannot encode what today's protoc-gen-go generates.
    local packages=(golang-go golang-google-grpc-dev golang-google-protobuf-dev golang-github-golang-protobuf-1-5-dev
        protobuf-compiler protoc-gen-go protoc-gen-go-grpc jq openssl)
    if ! dpkg --status "${packages[@]}" >/dev/null 2>&1; then
        apt-get update --quiet || return
        DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes --no-install-recommends "${packages[@]}" || return
    fi

    python3 -c 'import grpc_tools' 2>/dev/null || python3 -m pip install --quiet grpcio-tools==1.86.1 || return

    [[ ":$PATH:" == *":$tools/bin:"* ]] || export PATH="$PATH:$tools/bin"
    if ! command -v grpcurl >/dev/null; then
        if ! command -v micromamba >/dev/null; then
            echo "Debian has no grpcurl: put it, or micromamba, on PATH" >&2
            return 1
        fi
        micromamba create --quiet --yes --prefix "$tools" --override-channels --channel conda-forge grpcurl || return
    fi

    # Go builds against Debian's libraries, and so needs no module proxy.
    export GO111MODULE=off GOPATH=/usr/share/gocode
}

workers_install "$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/target/workers"
