#!/bin/bash
# GNU parallel at its fastest: output goes straight through, and the shell is the lightest.
source bench/harness/commands.sh
PARALLEL_SHELL=/bin/sh time_commands "$1" parallel --plain --ungroup -j "$RAMIE_WORKERS" /bin/echo {}
