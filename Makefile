# A front for CMake. docs/building.md describes the targets and the variables.

BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
SANITIZE ?=
DIR ?= $(wildcard README.md docs/design docs/reference include src tools examples) docs/*.md

MAKEFLAGS += --no-print-directory
# The suites in Erlang read a variable of this name, to pick among their own cases.
unexport TESTS
.NOTPARALLEL:
.PHONY: all demo test soak fuzz test-collector test-aarch64 bench lint format reference install package clean
.PHONY: scaling check-release check check-compilers test-musl check-abi record-abi test-sanitizers
.PHONY: test-conan

# The generator is chosen once for a build folder; so is the compiler, from CC and CXX.
configure = cmake -S . -B "$(BUILD)" -DROOKERY_SANITIZE="$(SANITIZE)" \
	$(if $(WERROR),-DROOKERY_WERROR=$(WERROR)) $(CMAKE_FLAGS) \
	$$(test ! -e "$(BUILD)/CMakeCache.txt" && command -v ninja >/dev/null && echo -GNinja)
build = cmake --build "$(BUILD)" --parallel $(JOBS) --target

all:
	@scripts/need --check build
	@$(configure)
	@$(build) all

demo:
	@scripts/need build demo
	@$(configure)
	@$(build) example-wordfreq rookery-command
	ROOKERY_TELEMETRY=runtime,gc,process,schedule,signal,user ROOKERY_TELEMETRY_FILE="$(BUILD)/demo.rklog" \
		"$(BUILD)/examples/wordfreq" $(if $(filter file,$(origin DIR)),$(DIR),"$(DIR)")
	@"$(BUILD)/bin/rookery" report "$(BUILD)/demo.rklog" "$(BUILD)/demo.html"
	@echo "A report of that run: $$(cd "$(BUILD)" && pwd)/demo.html"

test:
	@scripts/need build demo parts test test-tools package
	@$(configure)
	@$(build) all tests
	ctest --test-dir "$(BUILD)" --parallel $(JOBS) --output-on-failure --no-tests=error \
		$(if $(TESTS),--tests-regex '$(TESTS)') $(CTEST_FLAGS)
	@awk '/^[0-9]+\/[0-9]+ Test: / { name = $$3 } /^skipped: / { print name " was " $$0 }' \
		"$(BUILD)/Testing/Temporary/LastTest.log"

changed = $(shell git diff --name-only --diff-filter=d HEAD; git ls-files --others --exclude-standard)

check: WERROR = 1
check:
	@scripts/need build demo parts test lint
	@$(configure)
	@$(build) unit-tests
	ctest --test-dir "$(BUILD)" --parallel $$((2 * $(JOBS))) --output-on-failure --no-tests=error \
		--label-regex unit --progress $(if $(TESTS),--tests-regex '$(TESTS)')
	$(if $(changed),@BUILD_DIR="$(BUILD)" JOBS=$(JOBS) scripts/lint $(changed))

# These tests run none of the build's code, or need the ordinary libraries.
unsanitized = abi/ models/ package/ scripts/ bench/compare docs/names docs/reference runtime/asan \
	runtime/valgrind telemetry/bare term/pattern_misuse tools/report_page tools/trace_engine mix/project
# QUICK=1 also leaves out slow tests that add little under a sanitizer.
slow_address = bench/ docs/manual skeleton/examples skeleton/many_pes pe/mpi_network erlang/elixir
slow_thread = $(slow_address) fuzz/ encoding/round_trip term/map term/order \
	tools/ examples/ skeleton/scenarios inspect/ps nif/libraries mix/ pe/local pe/mpi
sanitized = $(MAKE) test CC=clang CXX=clang++ \
	CTEST_FLAGS="--exclude-regex '^($(subst $() ,|,$(strip $(unsanitized) $(if $(QUICK),$(1)))))'" \
	CMAKE_FLAGS="-DROOKERY_ALL_CHECKED=ON $(foreach language,C CXX, \
		'-DCMAKE_$(language)_FLAGS_RELWITHDEBINFO=-O1 -gline-tables-only') $(CMAKE_FLAGS)"

test-sanitizers:
	@scripts/need build demo parts test test-tools sanitizers
	+$(call sanitized,$(slow_address)) BUILD="$(BUILD)-asan" SANITIZE=address,undefined
	+$(call sanitized,$(slow_thread)) BUILD="$(BUILD)-tsan" SANITIZE=thread

soak:
	@scripts/need build parts test
	@$(configure)
	@$(build) tests-soak-programs-soak tests-soak-programs-node_soak
	printf '%s\n' soak node_soak | xargs -P 2 -I {} env "$(BUILD)/tests/soak/programs/{}" $(or $(SECONDS),600)

fuzz:
	@scripts/need build parts sanitizers
	JOBS=$(JOBS) scripts/fuzz $(or $(SECONDS),600) $(TARGETS)

test-collector:
	@scripts/need build sanitizers
	scripts/test-collector

core_tests = platform sched heap process term
core_sources = $(foreach suffix,$(1),$(wildcard $(core_tests:%=tests/%/test_*.$(suffix))))
core_only = -DROOKERY_PARTS=OFF -DROOKERY_PROGRAMS=OFF -DROOKERY_WITH_CMOCKA=OFF --no-warn-unused-cli
core_names = $(subst /test_,/,$(patsubst tests/%,%,$(basename $(call core_sources,$(1)))))

# Builds and runs the core's test programs in the languages whose suffixes are given.
define test_core
	@$(configure)
	@$(build) $(subst /,-,$(basename $(call core_sources,$(1))))
	TEST_TIMEOUT=300 ctest --test-dir "$(BUILD)" --parallel $(JOBS) --output-on-failure --no-tests=error \
		--tests-regex '$(or $(TESTS),^($(subst $() ,|,$(call core_names,$(1))))$$)'
endef

test-aarch64: override BUILD := $(BUILD)-aarch64
test-aarch64: override CMAKE_FLAGS += $(core_only) --toolchain cmake/toolchains/aarch64.cmake
test-aarch64:
	@scripts/need build aarch64
	$(call test_core,c cpp)

test-musl: override BUILD := $(BUILD)-musl
test-musl: override CMAKE_FLAGS += $(core_only) -DCMAKE_C_COMPILER=musl-gcc
test-musl:
	@scripts/need build test musl
	$(call test_core,c)

check-compilers:
	@scripts/need build demo parts
	JOBS=$(JOBS) scripts/check-compilers "$(BUILD)-compilers"

bench:
	@scripts/need build bench
	@$(configure)
	@$(build) rookery-bench example-redis_server
	bench/compare --bench "$(BUILD)/bin/rookery-bench" $(BENCH_FLAGS) $(WORKLOADS)
	$(if $(WORKLOADS),,bench/redis --server "$(BUILD)/examples/redis_server" $(filter --strict,$(BENCH_FLAGS)))

check-release:
	@scripts/need build demo parts test
	@$(configure)
	@$(build) all
	JOBS=$(JOBS) scripts/check-release "$(BUILD)"

scaling:
	@scripts/need build
	@$(configure)
	@$(build) rookery-bench
	bench/scale --bench "$(BUILD)/bin/rookery-bench"

lint:
	@scripts/need build demo parts test lint
	@$(configure)
	BUILD_DIR="$(BUILD)" JOBS=$(JOBS) scripts/lint $(FILES)

format:
	scripts/lint --format $(FILES)

reference:
	scripts/reference

check-abi record-abi:
	@scripts/need build parts abi
	@$(configure)
	@$(build) libraries rookery-command rookery-nif
	python3 -B scripts/abi "$(BUILD)" $(if $(filter record-abi,$@),--record)

install: all
	cmake --install "$(BUILD)" --prefix "$(PREFIX)"

package:
	@scripts/need build parts package
	@$(configure)
	@$(build) package

test-conan:
	@scripts/need build parts
	JOBS=$(JOBS) scripts/test-conan "$(BUILD)-conan"

clean:
	rm -rf "$(BUILD)"
