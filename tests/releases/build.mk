# Builds release 1.0.0 and its programs for scripts/check-release, in a copy of that release. ROOT is
# today's checkout, and TODAY its build folder.

# These test the insides alone, or read the runtime's own data. In the other files, a case that calls
# an internal function is skipped at that call; see `internal.c` below.
insides = $(wildcard $(addprefix tests/,fuzz/* pe/* platform/* skeleton/* telemetry/* tools/*)) \
	tests/behaviour/test_starvation.c tests/encoding/test_identity.c tests/heap/test_collect.c \
	tests/runtime/test_options.c tests/sched/test_wheel.c
tests = $(filter-out $(insides),$(wildcard tests/*/test_*.c tests/*/test_*.cpp))
support = $(wildcard tests/support/*.c) tests/io/loopback.c tests/encoding/samples.c
examples = $(basename $(wildcard examples/*.c)) $(addprefix examples/,chat jobs wordfreq zlib_node)

flags = -fstack-clash-protection -D_GNU_SOURCE -Isrc -Itests -DEMULATED=0 \
	-DSOURCE_DIR='"$(CURDIR)"' -DBUILD_DIR='"$(CURDIR)/build"' -DRK_HAVE_CMOCKA=1
compile = $(if $(filter %.cpp,$<),$(CXX),$(CC)) $(flags)
# The headers' inline functions are there only for an optimising compiler.
as_it_was = -O1 -w -Iinclude
as_today = -O1 -Wall -Werror -Wno-deprecated-declarations -I$(ROOT)/include
# As in the release's own build, symbols are bound at once. A lazy look-up leaves stale words on the
# stack, which keep alive what some tests expect to be freed.
libraries = -Wl,--as-needed,-z,now -lrookery-erlang -lrookery-tls -lrookery \
	-lcmocka -lsqlite3 -lunistring -lssl -lcrypto -lz -lm -pthread
objects_of = $(addsuffix .o,$(wildcard $(1).c $(1)/*.c))

.PHONY: released recompiled
.SECONDARY:
.SECONDEXPANSION:
.DELETE_ON_ERROR:
MAKEFLAGS += --no-builtin-rules

released: $(tests:%=%.run) $(examples:%=build/%) build/terms
recompiled: $(examples:examples/%=again/%.run) $(tests:%=again/%.checked) $(support:%=again/%.checked)

# As it was

build/bin/rookery:
	cmake -S . -B build -GNinja -DCMAKE_BUILD_TYPE=None -DROOKERY_TESTS=OFF -DROOKERY_WITH_MPI=OFF \
		--log-level=WARNING >/dev/null
	cmake --build build -- --quiet rookery-command rookery rookery-tls rookery-erlang

%.o: %
	$(compile) $(as_it_was) -c $< -o $@

build/examples/%: $$(call objects_of,examples/$$*) | build/bin/rookery
	mkdir -p $(@D)
	$(CC) $^ -o $@ -Lbuild/lib $(libraries)

build/terms: $(ROOT)/tests/releases/programs/terms.c | build/bin/rookery
	$(CC) -Iinclude $< -o $@ -Lbuild/lib $(libraries)

# Stand-ins for the release's internal functions, other than those that its public headers call, and
# for two variables that a few cases of one test name.
internal.c: build/bin/rookery
	printf '#include "support/harness.h"\n#pragma GCC visibility push(hidden)\n' >$@
	nm --defined-only $$(find build/CMakeFiles/rookery*-objects.dir -name '*.o') | \
		grep -vwF "$$(grep -rhow 'rk__\w*' include)" | sed -n \
		-e 's/.* T \(rk__.*\)/void \1(void) { skip_test("it calls \1"); }/p' \
		-e 's/.* [BD] \(rk__lanes_policy\|rk__processes\)$$/char \1[65536];/p' >>$@

support.a: $(support:%=%.o) internal.c.o
	$(AR) rc $@ $^

%.run: %.o support.a
	$(CXX) $^ -o $@ -Lbuild/lib $(libraries)

# Against today's headers. A test may include internal ones, which stay the release's.

again/%.o: %
	mkdir -p $(@D)
	$(compile) $(as_today) -c $< -o $@

again/%.checked: %
	$(compile) $(as_today) -fsyntax-only $<

again/%.run: $$(addprefix again/,$$(call objects_of,examples/$$*))
	$(CC) $^ -o $@ -L$(TODAY)/lib $(libraries)
