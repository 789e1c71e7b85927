#!/usr/bin/env bash
# interface.sh TEST_PROGRAM
#
# Checks the header, and that the libraries export what it declares and nothing else.
. tests/c/support/scripts.sh
shared=$root/target/c/librillgate.so static=$root/target/c/librillgate.a

cat >user.c <<'END'
#include <rillgate.h>
#include <rillgate.h>

static char storage[RILLGATE_CORE_LIMITER_SIZE(2 * 8, 12)];
static rillgate_core_bucket bucket;

int main(void) {
    rillgate_core_bucket_init(&bucket, sizeof storage, RILLGATE_HOUR, 0);
    return rillgate_core_bucket_try_acquire(&bucket, 1, RILLGATE_MINUTE) ? RILLGATE_OK : 1;
}
END
for compiler in 'cc -x c -std=c99 -Wstrict-prototypes' 'cc -x c -std=c17' \
  'c++ -x c++ -std=c++11' 'c++ -x c++ -std=c++20'; do
  $compiler "${strict[@]}" -Wconversion -Wshadow -Wundef -I"$root/include" user.c -x none "$static" -pthread -ldl -lm
  ./a.out || fail "the program from $compiler failed"
done

names() {
  nm --format=posix "$@" | awk 'NF > 1 { print $1 }' | sort
}

# Firmware defines the two hooks.
declared=$(cc -E -P "$root/include/rillgate.h" |
  grep -oP '\brillgate_\w+(?=\()|^extern const .* \Krillgate_\w+' |
  grep -vx 'rillgate_\(enter\|leave\)_critical' | sort)
same 'exports of the shared library' "$(names --dynamic --defined-only "$shared")" "$declared"
same 'exports of the static library' "$(names --extern-only --defined-only "$static")" "$declared"
same 'what the tests use' "$(names --dynamic "$root/$1" | grep ^rillgate_)" "$declared"

same 'macros without the prefix' \
  "$(grep -oP '^#define \K\w+' "$root/include/rillgate.h" | grep -v ^RILLGATE_)" ''
same soname "$(objdump -p "$shared" | awk '$1 == "SONAME" { print $2 }')" librillgate.so.0
echo "$0: $(wc -l <<<"$declared") symbols"
