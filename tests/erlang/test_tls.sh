#!/usr/bin/env bash
# TLS distribution with an Erlang node; each end verifies the other.
source tests/erlang/cluster.sh
command -v openssl >/dev/null || skip "the openssl command is not installed"
compgen -G "$(dirname "$(readlink -f "$erl")")/../lib/ssl-*" >/dev/null || skip "Erlang has no ssl"

# certificate NAME OPENSSL_ARGUMENT... writes NAME.pem, with its key.
certificate() {
    local file=$scratch/$1
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj "/CN=$1" \
        -keyout "$file.key" -out "$file.crt" "${@:2}" 2>/dev/null
    cat "$file.crt" "$file.key" >"$file.pem"
}
leaf=(-addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE)
certificate authority
certificate stranger "${leaf[@]}"
certificate node "${leaf[@]}" -CA "$scratch/authority.crt" -CAkey "$scratch/authority.key"

common="{certfile, \"$scratch/node.pem\"}, {cacertfile, \"$scratch/authority.crt\"}, {verify, verify_peer}"
echo "[{server, [$common, {fail_if_no_peer_cert, true}]}, {client, [$common]}]." >"$scratch/tls.conf"
run_suite secured -proto_dist inet_tls -ssl_dist_optfile "$scratch/tls.conf"
