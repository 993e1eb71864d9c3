EXTENSION = streaming
EXTVERSION = 0.1
MODULE_big = streaming
PG_CONFIG ?= pg_config

top := $(dir $(firstword $(MAKEFILE_LIST)))
sources := $(patsubst $(top)%,%,$(wildcard $(addprefix $(top)src/,*.c */*.c */*/*.c */*.cpp)))
OBJS = $(addsuffix .o,$(basename $(sources)))

DATA_built = streaming--$(EXTVERSION).sql
script_parts := $(sort $(wildcard $(top)src/sql/*.sql))

REGRESS = $(sort $(basename $(notdir $(wildcard $(top)sql/*.sql))))

PG_CPPFLAGS = -I$(top)src
PG_CXXFLAGS = -std=c++17
SHLIB_LINK = -lrdkafka -lsimdjson -lstdc++ -pthread

# Named failure points, for the crash tests.  Never in a release build.
ifdef FAILURE_POINTS
PG_CPPFLAGS += -DSTREAMING_FAILURE_POINTS
endif

# The JIT has nothing to gain from inlining this library, so skip its bitcode.
override with_llvm = no

include $(shell $(PG_CONFIG) --pgxs)

$(OBJS): $(wildcard $(addprefix $(top)src/,*.h */*.h */*/*.h))

$(DATA_built): $(script_parts)
	cat $^ > $@
