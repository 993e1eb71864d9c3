/*
 * crews.c
 *	  Which objects are served by the same worker.
 *
 * A view shares a worker with the streams that it alone reads.  Nothing else can be held up by
 *that, and their rows then reach it with no wake-up and from the same processor's cache.  A stream
 *leads its crew, so that it is the view that moves, and not the stream's connections.
 */
#include "postgres.h"

#include "catalog/objects.h"
#include "catalog/progress.h"
#include "workers/crews.h"

static Object *
sole_reader(const Object *stream, List *running)
{
	Object *reader = NULL;
	ListCell *input;
	ListCell *cell;

	for_each_from (input, inputs_of_stream(stream->id), 1)
		foreach (cell, running)
		{
			if (((Object *) lfirst(cell))->id != ((Input *) lfirst(input))->reader)
				continue;
			if (reader)
				return NULL;
			reader = lfirst(cell);
		}
	return reader;
}

List *
crews_form(List *running)
{
	List *crews = NIL;
	List *anchors = NIL; /* for each crew, its view, or else its one stream */
	ListCell *cell;

	foreach (cell, running)
	{
		Object *object = lfirst(cell);
		Object *reader = object->kind == KIND_STREAM ? sole_reader(object, running) : NULL;
		Object *anchor = reader ? reader : object;
		int i = 0;

		while (i < list_length(anchors) && list_nth(anchors, i) != anchor)
			i++;
		if (i == list_length(anchors))
		{
			anchors = lappend(anchors, anchor);
			crews = lappend(crews, NIL);
		}
		lfirst(list_nth_cell(crews, i)) = lappend(list_nth(crews, i), object);
	}
	return crews;
}
