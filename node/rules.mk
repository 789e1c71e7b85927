# Builds, checks and tests the Node package. docs/node.md says how to use these targets.

NODE_BIN := node_modules/.bin
NODE_SOURCES := Cargo.toml Cargo.lock node/build.rs $(wildcard */Cargo.toml) \
	$(shell find core/src host/src node/src -name '*.rs' -o -name '*.lua')

# Each Node comes from conda-forge, unless NODE_20 and so on name installed ones.
NODE_VERSIONS := 20 22 24
NODE_RUNS := $(NODE_VERSIONS:%=node-tests-%)
NODE_TEST := --test --test-reporter=dot --test-timeout=600000
LANGUAGES := node/dist/index.js target/python/installed target/c/language-worker \
	target/debug/examples/language-worker

.PHONY: node-tests node-lint node-packaging node-languages node-web $(NODE_RUNS)

# Two at a time, as each is mostly on one core. The tests of packaging write the build anew.
node-tests: $(LANGUAGES) servers
	$(MAKE) --no-print-directory --output-sync -j2 node-lint node-languages node-web $(NODE_RUNS)
	$(MAKE) --no-print-directory node-packaging

node-lint: node/dist/index.js
	! grep '"resolved"' package-lock.json bench/node/package-lock.json
	$(NODE_BIN)/prettier --log-level warn --check '**/*.{js,cjs,mjs,ts,cts,mts}'
	$(NODE_BIN)/eslint --max-warnings 0
	$(NODE_BIN)/tsc --project node --noEmit

$(NODE_RUNS): node-tests-%: target/node/%/bin/node node/dist/index.js servers
	$< $(NODE_TEST) node/test/*.test.mjs

node-web: node/dist/index.js
	node $(NODE_TEST) node/test/web/*.test.mjs

node-packaging: node/dist/index.js
	node $(NODE_TEST) node/test/packaging/*.test.mjs

node-languages: $(LANGUAGES) servers
	node $(NODE_TEST) tests/languages/*.test.mjs

target/c/language-worker: tests/languages/worker.c include/rillgate.h target/c/librillgate.so
	$(CC) -std=c99 -Wall -Wextra -Werror -Iinclude $< -Ltarget/c -lrillgate -Wl,-rpath,'$$ORIGIN' -o $@

target/debug/examples/language-worker: tests/languages/worker.rs $(NODE_SOURCES)
	$(BUILD_EXAMPLES)
	touch $@

node_modules/.package-lock.json: package.json package-lock.json
	npm ci --ignore-scripts --loglevel error

node/native/index.d.ts: node_modules/.package-lock.json $(NODE_SOURCES)
	npm run --silent build:native
	touch $@

node/dist/index.js: node/native/index.d.ts node/tsconfig.json $(wildcard node/lib/*.ts node/lib/*/*.ts)
	rm -rf $(@D)
	npm run --silent build:js

target/node/%/bin/node:
	$(if $(NODE_$*),mkdir -p $(@D) && ln -sf $$(command -v $(NODE_$*)) $@,\
		micromamba create -y -q -p $(CURDIR)/target/node/$* -c conda-forge nodejs=$*)
