/*
 * gather.c
 *	  Choosing the rows of one run from a view's streams.
 */
#include "postgres.h"

#include "workers/gather.h"

/*
 * No row is left for being ahead until this run and the last have this share of a full one.  So a
 * view waits for an intake that is about to stage more, but not for one that cannot.
 */
#define LEAST_SHARE 4

typedef struct Gatherer
{
	Reader **readers;
	int nreaders;
	GatherRules rules;
	int *turns; /* how many each has had; -1 once it has no more rows for this run */
} Gatherer;

int
gather_unfinished(Reader **readers, int nreaders)
{
	for (int i = 0; i < nreaders; i++)
		if (readers[i]->in_transaction)
			return i;
	return -1;
}

/* Each has one turn, however far ahead it is. */
static int64
place_in_line(const Gatherer *self, int index)
{
	if (!self->rules.aligns)
		return self->turns[index];
	return self->turns[index] == 0 ? DT_NOBEGIN : reader_time_at_hand(self->readers[index]);
}

/* Or -1.  A transaction that was found to fit must not lose its room to another stream. */
static int
choose_reader(const Gatherer *self)
{
	int chosen = gather_unfinished(self->readers, self->nreaders);

	if (chosen >= 0)
		return self->turns[chosen] >= 0 ? chosen : -1;
	for (int i = 0; i < self->nreaders; i++)
	{
		int index = (self->rules.first + i) % self->nreaders;

		if (self->turns[index] >= 0 &&
			(chosen < 0 || place_in_line(self, index) < place_in_line(self, chosen)))
			chosen = index;
	}
	return chosen;
}

/* Are earlier rows than its next known to exist, which are only not staged yet? */
static bool
is_ahead(const Gatherer *self, int index)
{
	if (!self->rules.waits || self->readers[index]->in_transaction)
		return false;
	for (int i = 0; i < self->nreaders; i++)
		if (reader_time_awaited(self->readers[i]) < place_in_line(self, index))
			return true;
	return false;
}

/* It stretches to end a transaction, since a run that its batch must go on from closes nothing. */
static bool
is_full(const Gatherer *self, Size bytes)
{
	bool is_unfinished = gather_unfinished(self->readers, self->nreaders) >= 0;

	return bytes >= self->rules.bytes + (is_unfinished ? self->rules.bytes / 4 : 0);
}

bool
gather(Gathering *gathering, Reader **readers, int nreaders, GatherRules rules)
{
	Gatherer self = {readers, nreaders, rules, palloc0(sizeof(int) * nreaders)};

	gathering->capacity = 256;
	gathering->rows = palloc(sizeof(InputRow) * gathering->capacity);
	gathering->nrows = 0;
	gathering->bytes = 0;
	gathering->flags = 0;
	gathering->again = 0;
	while (!is_full(&self, gathering->bytes))
	{
		int index = choose_reader(&self);

		if (index < 0 || (rules.last_bytes + gathering->bytes >= rules.bytes / LEAST_SHARE &&
						  is_ahead(&self, index)))
			return false;
		self.turns[index] =
			reader_take(readers[index], index, gathering) ? self.turns[index] + 1 : -1;
	}
	return true;
}
