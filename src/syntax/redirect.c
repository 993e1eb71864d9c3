/*
 * redirect.c
 *	  Native syntax: sends the server's call to its grammar through script_parse().
 *
 * PostgreSQL has no parser hook, so the postmaster retargets the direct call from raw_parser() to
 * base_yyparse(), in its own memory, and its children inherit that.  Only the operand of the call
 * changes.  No instruction moves, so prologues and landing pads (CET, BTI) do not matter, the
 * grammar is still called as plain C, and callers of raw_parser() in other libraries, such as
 * PL/pgSQL, are covered too.
 *
 * A direct call cannot reach as far as a shared library, so it goes through a stub that is mapped
 * just below the executable.
 *
 * Nothing is taken on trust: the redirect only passes calls through until a self-test has shown
 * that it is reached and that it understands the grammar's state.  On any failure it is undone.
 */
#include "postgres.h"

#include "syntax/internal.h"

#if defined(__linux__) && defined(__LP64__) && (defined(__x86_64__) || defined(__AARCH64EL__))

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "parser/parser.h"
#include "tcop/tcopprot.h"

/* There is one call, unless link-time optimization has inlined raw_parser(). */
#define MAX_CALLS 32

/* How far below the executable to look for room for the stub */
#define MIN_STUB_GAP ((Size) 1 << 20)
#define MAX_STUB_GAP ((Size) 1 << 25)

/*
 * An "operand" is the 32-bit word of a call that holds its target.  The stub's code jumps to the
 * address that is stored right after it.
 */
#ifdef __x86_64__

#define CALL_ALIGNMENT 1
#define CALL_REACH (INT64CONST(1) << 31)

/* jmp *2(%rip); ud2 */
static const uint8 stub_code[] = {0xff, 0x25, 0x02, 0x00, 0x00, 0x00, 0x0f, 0x0b};

static inline bool
may_be_operand(const uint8 *operand)
{
	return operand[-1] == 0xe8;
}

static inline uint32
encode_operand(const uint8 *operand, const uint8 *target)
{
	return (uint32) (target - (operand + sizeof(uint32)));
}

#else

#define CALL_ALIGNMENT 4
#define CALL_REACH (INT64CONST(1) << 27)

/* ldr x16, .+8; br x16 */
static const uint32 stub_code[] = {0x58000050, 0xd61f0200};

/* The word is the whole BL instruction, so comparing it checks the opcode too. */
static inline bool
may_be_operand(const uint8 *operand)
{
	return true;
}

static inline uint32
encode_operand(const uint8 *operand, const uint8 *target)
{
	return 0x94000000 | ((uint32) ((target - operand) >> 2) & 0x03ffffff);
}

#endif

typedef int (*Grammar)(core_yyscan_t scanner);

/* The two fields that we need of the grammar's state, whose header is no longer installed. */
typedef struct GrammarState
{
	core_yy_extra_type core;
	bool special_mode; /* parsing a type name or a PL/pgSQL expression, not statements */
	int unused1;
	core_YYSTYPE unused2;
	int unused3;
	char *unused4;
	char unused5;
	List *result;
} GrammarState;

typedef struct Executable
{
	uint8 *base; /* its lowest address */
	uint8 *code; /* the segment that holds the grammar */
	uint8 *code_end;
	uint8 *calls[MAX_CALLS]; /* the operands of the calls to the grammar */
	int call_count;
} Executable;

static Grammar stock_grammar;
static bool armed;			  /* the self-test has passed */
static GrammarState observed; /* until then, what the latest call saw */

static int redirected_grammar(core_yyscan_t scanner);
static const char *find_calls(Executable *executable);
static int find_code(struct dl_phdr_info *object, size_t size, void *arg);
static uint8 *map_stub(const Executable *executable);
static bool write_stub(uint8 *stub, Size size);
static bool retarget(uint8 *operand, const uint8 *target);
static bool self_test(void);

const char *
redirect_install(void)
{
	Executable executable = {0};
	const char *problem;
	uint8 *stub;
	int tried = 0;

	/* Looked up by name, so that a server that hides the symbol can still load this library. */
	stock_grammar = (Grammar) dlsym(RTLD_DEFAULT, "base_yyparse");

	problem = find_calls(&executable);
	if (problem != NULL)
		return problem;

	stub = map_stub(&executable);
	if (stub == NULL)
		return psprintf("could not map executable memory: %m");

	while (problem == NULL && tried < executable.call_count)
	{
		if (!retarget(executable.calls[tried++], stub))
			problem = psprintf("could not change the protection of code: %m");
	}
	if (problem == NULL && !self_test())
		problem = "the self-test failed";

	/* The stub stays mapped, so a call that cannot be restored still reaches the grammar. */
	while (problem != NULL && tried > 0)
		(void) retarget(executable.calls[--tried], (uint8 *) stock_grammar);

	armed = problem == NULL;
	return problem;
}

/* Runs wherever the server would have called base_yyparse(). */
static int
redirected_grammar(core_yyscan_t scanner)
{
	/* A scanner begins with the pointer to its owner's state, as the server too assumes. */
	GrammarState *state = *(GrammarState **) scanner;
	List *script;

	if (unlikely(!armed))
	{
		int status;

		observed.special_mode = state->special_mode;
		status = stock_grammar(scanner);
		observed.result = state->result;
		return status;
	}

	/* This comes back here for its excerpts, but they hold none of our statements. */
	script = state->special_mode ? NIL : script_parse(state->core.scanbuf);
	if (script == NIL)
		return stock_grammar(scanner);

	state->result = script;
	return 0;
}

/* Returns NULL, or what went wrong. */
static const char *
find_calls(Executable *executable)
{
	dl_iterate_phdr(find_code, executable);
	if (executable->code == NULL)
		return "could not find the grammar in the server's executable";

	for (uint8 *operand = executable->code + CALL_ALIGNMENT;
		 operand + sizeof(uint32) <= executable->code_end; operand += CALL_ALIGNMENT)
	{
		uint32 expected = encode_operand(operand, (uint8 *) stock_grammar);

		if (!may_be_operand(operand) || memcmp(operand, &expected, sizeof(expected)) != 0)
			continue;
		if (executable->call_count == MAX_CALLS)
			return "found too many calls to the grammar";
		executable->calls[executable->call_count++] = operand;
	}

	return executable->call_count == 0 ? "could not find a direct call to the grammar" : NULL;
}

static int
find_code(struct dl_phdr_info *object, size_t size, void *arg)
{
	Executable *executable = arg;
	const uint8 *grammar = (uint8 *) stock_grammar;

	for (int i = 0; i < object->dlpi_phnum; i++)
	{
		const Elf64_Phdr *segment = &object->dlpi_phdr[i];
		uint8 *start = (uint8 *) (object->dlpi_addr + segment->p_vaddr);
		uint8 *end = start + segment->p_filesz;

		if (segment->p_type != PT_LOAD)
			continue;
		if (executable->base == NULL)
			executable->base = start;
		if (segment->p_flags == (PF_R | PF_X) && grammar >= start && grammar < end)
		{
			executable->code = start;
			executable->code_end = end;
		}
	}

	/* The executable is the first object, so stop here. */
	return 1;
}

/* NULL, with errno set, if there is no room within reach or the kernel refuses. */
static uint8 *
map_stub(const Executable *executable)
{
	Size page = sysconf(_SC_PAGESIZE);

	for (Size gap = MIN_STUB_GAP; gap <= MAX_STUB_GAP && gap < (Size) executable->base; gap *= 2)
	{
		uint8 *wanted = (uint8 *) TYPEALIGN_DOWN(page, executable->base - gap);
		uint8 *stub =
			mmap(wanted, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (stub == MAP_FAILED)
			return NULL;
		if (stub == wanted && executable->code_end - stub < CALL_REACH)
			return write_stub(stub, page) ? stub : NULL;
		munmap(stub, page);
	}

	errno = ENOMEM;
	return NULL;
}

static bool
write_stub(uint8 *stub, Size size)
{
	Grammar target = redirected_grammar;

	memcpy(stub, stub_code, sizeof(stub_code));
	memcpy(stub + sizeof(stub_code), &target, sizeof(target));
	__builtin___clear_cache((char *) stub, (char *) stub + size);
	return mprotect(stub, size, PROT_READ | PROT_EXEC) == 0;
}

/*
 * The code stays executable throughout.  A W^X policy would let us drop PROT_EXEC and then refuse
 * to give it back, leaving the server without a parser.  This way it refuses at the outset.
 */
static bool
retarget(uint8 *operand, const uint8 *target)
{
	uint8 *page = (uint8 *) TYPEALIGN_DOWN(sysconf(_SC_PAGESIZE), operand);
	Size length = operand + sizeof(uint32) - page;
	uint32 word = encode_operand(operand, target);

	if (mprotect(page, length, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
		return false;

	memcpy(operand, &word, sizeof(word));
	__builtin___clear_cache((char *) operand, (char *) operand + sizeof(word));
	return mprotect(page, length, PROT_READ | PROT_EXEC) == 0;
}

/* Do both of the parser's entry points reach us, and are GrammarState's fields where we think? */
static bool
self_test(void)
{
	List *tree = pg_parse_query("SELECT 1");

	if (tree == NIL || tree != observed.result || observed.special_mode)
		return false;

	tree = raw_parser("int4", RAW_PARSE_TYPE_NAME);
	return tree != NIL && tree == observed.result && observed.special_mode;
}

#else

const char *
redirect_install(void)
{
	return "this platform is not supported";
}

#endif
