/*
 * affinity.c
 *	  Keeping a worker's threads on one processor for a while.
 *
 * librdkafka's thread allocates and fills each message, and ours reads and frees it.  On two
 * processors they fight over the allocator's lock and pass a dozen cache lines for every message,
 * which costs more than doing the two jobs side by side gains.
 */
#include "postgres.h"

#include <dirent.h>
#include <sched.h>

#include "workers/affinity.h"

static cpu_set_t allowed;
static bool gathered;

static void
set_for_all_threads(const cpu_set_t *processors)
{
	DIR *threads = opendir("/proc/self/task");
	struct dirent *thread;

	if (threads == NULL)
		return;
	while ((thread = readdir(threads)) != NULL)
		if (thread->d_name[0] != '.')
			sched_setaffinity((pid_t) strtol(thread->d_name, NULL, 10), sizeof(cpu_set_t),
							  processors);
	closedir(threads);
}

void
affinity_gather(void)
{
	int processor = sched_getcpu();
	cpu_set_t only;

	if (gathered || processor < 0 || sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
		return;
	CPU_ZERO(&only);
	CPU_SET(processor, &only);
	set_for_all_threads(&only);
	gathered = true;
}

void
affinity_release(void)
{
	if (gathered)
		set_for_all_threads(&allowed);
	gathered = false;
}
