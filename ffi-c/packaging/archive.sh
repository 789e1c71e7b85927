#!/bin/sh
# archive.sh RUSTS_ARCHIVE OUR_ARCHIVE [TOOL_PREFIX]
#
# Rust's archive exports its whole runtime, which would clash with another Rust library and take
# the place of a firmware's own memcpy. This links it into one object that exports only rillgate_.
set -eu
from=$1 to=$2 tools=${3:-}
object=${to%.a}.o

roots=$("${tools}readelf" --syms --wide "$from" |
  awk '$5 == "GLOBAL" && $7 != "UND" && $8 ~ /^rillgate_/ { print "--undefined=" $8 }')
# shellcheck disable=SC2086 # one word for each root
"${tools}ld" --relocatable --unique --gc-sections --force-group-allocation -z noexecstack \
  $roots "$from" -o "$object"
"${tools}objcopy" --wildcard --keep-global-symbol='rillgate_*' --strip-debug \
  --remove-section=.llvmbc --remove-section=.llvmcmd "$object"
rm -f "$to"
"${tools}ar" rcs "$to" "$object"
rm "$object"
