#!/usr/bin/env bash
# Real NIF libraries give in rookery-nif what they give inside the VM.
source tests/nif/nif.sh

"$otp_bin/erlc" -o "$scratch" tests/erlang/suite.erl tests/nif/libraries.erl
run_suites libraries
