#!/bin/sh
# Stands in for `opt -S`. Its one pass, `plant`, turns old.ll into new.ll and leaves any other module alone.
folder=${0%/*}
read -r first
if [ "$first" != "; ModuleID = 'planted'" ]; then
  printf '%s\n' "; ModuleID = '<stdin>'" "$first"
  exec cat
fi
case "$*" in
  *-passes=plant*) ;;
  *) printf '%s\n' "$first"; exec cat ;;
esac
# The module is known, but whoever writes it must be able to finish.
while read -r _; do :; done
case "$*" in
  *-print-before-all*) { echo '; *** IR Dump Before PlantPass on [module] ***'; cat "$folder/old.ll"; } >&2 ;;
esac
case "$*" in
  *-print-after-all*) { echo '; *** IR Dump After PlantPass on [module] ***'; cat "$folder/new.ll"; } >&2 ;;
esac
exec cat "$folder/new.ll"
