# Builds and installs the C libraries. docs/c.md and docs/firmware.md say how to use these targets.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
CARGO ?= cargo

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
SONAME := librillgate.so.0
C_SOURCES := Cargo.toml Cargo.lock ffi-c/packaging/archive.sh \
	$(shell find core/src host/src ffi-c/src -name '*.rs' -o -name '*.lua') $(wildcard */Cargo.toml)
C_BUILD := $(CARGO) rustc --locked --quiet -p rillgate-c --target-dir target

# The firmware's Rust target, and the prefix of the binutils that link for it.
TARGET ?= thumbv7em-none-eabihf
CROSS ?= $(if $(filter thumb%,$(TARGET)),arm-none-eabi-,$(if $(filter riscv%,$(TARGET)),riscv64-unknown-elf-))

.PHONY: c install freestanding header

c: target/c/librillgate.so

# Its threads run its code for a moment after the last call, so it is never unloaded.
target/c/librillgate.so: $(C_SOURCES)
	$(C_BUILD) --profile dist --crate-type cdylib,staticlib -- \
		-C link-arg=-Wl,-soname,$(SONAME),-z,nodelete
	mkdir -p target/c
	ffi-c/packaging/archive.sh target/dist/librillgate_c.a target/c/librillgate.a
	ln -sf librillgate.so target/c/$(SONAME)
	install target/dist/librillgate_c.so $@

# $(call fill,NAME,FOLDER) installs a template.
fill = sed -e 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@VERSION@|$(VERSION)|; s|@SONAME@|$(SONAME)|' \
	-e "s|@INCLUDE_FROM_LIB@|$$(realpath -ms --relative-to='$(LIBDIR)' '$(PREFIX)/include')|" \
	ffi-c/packaging/$(1).in | install -D -m 644 /dev/stdin '$(DESTDIR)$(LIBDIR)/$(2)/$(1)'

install: target/c/librillgate.so
	install -D -m 644 include/rillgate.h '$(DESTDIR)$(PREFIX)/include/rillgate.h'
	install -D -m 644 target/c/librillgate.a '$(DESTDIR)$(LIBDIR)/librillgate.a'
	install -m 755 $< '$(DESTDIR)$(LIBDIR)/librillgate.so.$(VERSION)'
	ln -sf librillgate.so.$(VERSION) '$(DESTDIR)$(LIBDIR)/$(SONAME)'
	ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/librillgate.so'
	$(call fill,rillgate.pc,pkgconfig)
	$(call fill,rillgate-config.cmake,cmake/rillgate)
	$(call fill,rillgate-config-version.cmake,cmake/rillgate)

freestanding:
	$(C_BUILD) --profile firmware --crate-type staticlib --no-default-features --target $(TARGET) $(CARGOFLAGS)
	mkdir -p target/c/$(TARGET)
	ffi-c/packaging/archive.sh target/$(TARGET)/firmware/librillgate_c.a \
		target/c/$(TARGET)/librillgate_core.a $(CROSS)

header:
	WRITE_HEADER=1 $(CARGO) test --locked --quiet -p rillgate-c --test header
