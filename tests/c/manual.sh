#!/usr/bin/env bash
# Runs the commands and the C examples in docs/c.md, with a home folder of their own.
. tests/c/support/scripts.sh

block c 1 >first.c
commands=$(block sh 1; block sh 2)
output=$(HOME=$work MAKEFLAGS=--silent bash -e <<<"${commands//path\/to\/rillgate/$root}")
same 'output of the first program' "$output" "$(block text 1)"

# Each later block is the body of a function.
count=$(grep -c '^```c$' "$root/docs/c.md")
for number in $(seq 2 "$count"); do
  printf '#include <%s.h>\n' assert inttypes stdio string rillgate >"block$number.c"
  printf 'int main(void) {\n%s\n}\n' "$(block c "$number")" >>"block$number.c"
  # Another run on this machine must not share the store.
  sed -i "s|shm://myapp|shm://c-manual-$$-${work##*.}|" "block$number.c"
  # The manual's server does not exist. tests/c/redis has real ones.
  sed -i -E 's|"rediss?://[^"]*"|"memory"|' "block$number.c"
  cc -std=c99 "${strict[@]}" -I.local/include \
    "block$number.c" -L.local/lib -lrillgate -Wl,-rpath,"$work/.local/lib"
  timeout 60 ./a.out >/dev/null || fail "C block $number failed"
done
echo "$0: $count C blocks"
